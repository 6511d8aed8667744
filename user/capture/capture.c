#include "capture/capture.h"

#include "capture/contexts.h"
#include "capture/description.h"
#include "capture/frame_order.h"
#include "capture/schema.h"
#include "event/window.h"

#include <inttypes.h>

/* An open span, as an outline. Its strings are in `span_texts`, since a frame may hold
 * thousands. */
struct span {
    struct event event;
    struct attribute attributes[G_N_ELEMENTS(outline_keys)];
};

struct capture {
    struct capture_facts facts;
    struct frame_file *file;
    GStringChunk *texts; /* of the origin */
    struct frame_order order;
    unsigned damages_passed; /* the file's count of damages at the last accepted frame */
    const char *disorder;    /* what was wrong with the first misplaced frame */
    bool joined;             /* another capture begins before this one's end */
    struct event *event;
    uint64_t events;  /* shown or lost, so far */
    uint64_t skipped; /* of those, in damaged frames and not yet reported */
    uint64_t unknown; /* of those, of kinds that this version does not know */
    uint64_t latest_ns;
    bool finished, exhausted; /* the last frame was seen; there are no more */

    /* The current frame. */
    GArray *descriptions;
    struct context_reader contexts;
    struct pb_input columns[ROW_COLUMNS];
    uint64_t previous[ROW_COLUMNS];
    struct span *spans;
    unsigned span_count;
    GStringChunk *span_texts;
};

static const char *keep(GStringChunk *texts, const struct pb_field *field)
{
    return g_string_chunk_insert_len(texts, (const char *)field->body.next,
                                     (gssize)pb_left(&field->body));
}

static bool take_origin(struct capture *capture, struct pb_input frame)
{
    struct trace_origin *origin = &capture->facts.origin;
    struct pb_field message = {0};
    const struct pb_input whole = frame;

    while (message.id != FRAME_ORIGIN)
        if (!pb_take_field(&frame, &message))
            return false;
    for (struct pb_field field; pb_take_field(&message.body, &field);) {
        if (field.id == ORIGIN_MONOTONIC_NS)
            origin->monotonic_ns = capture->latest_ns = field.number;
        else if (field.id == ORIGIN_WALL_NS)
            origin->wall_ns = field.number;
        else if (field.id == ORIGIN_HOST)
            origin->host = keep(capture->texts, &field);
        else if (field.id == ORIGIN_COMMAND)
            origin->command = keep(capture->texts, &field);
        else if (field.id == ORIGIN_KINDS)
            capture->facts.kinds = field.number;
        else if (field.id == ORIGIN_TRACER_VERSION)
            capture->facts.recorded = true;
    }
    frame_order_init(&capture->order, whole, origin->wall_ns, capture->facts.recorded);
    return !message.body.bad;
}

struct capture *capture_open(const char *path, GError **error)
{
    struct frame_file *file = frame_file_open(path, error);
    struct pb_input frame;

    if (!file)
        return NULL;
    struct capture *capture = g_new(struct capture, 1);
    *capture = (struct capture){.facts = {.origin = {.host = "", .command = ""}, .file = file},
                                .file = file,
                                .texts = g_string_chunk_new(256),
                                .event = event_new(),
                                .descriptions = g_array_new(false, false, sizeof(struct pb_input)),
                                .span_texts = g_string_chunk_new(4096)};
    context_reader_init(&capture->contexts);
    if (frame_file_next(file, &frame) && take_origin(capture, frame)) {
        frame_file_rest(file);
        return capture;
    }
    error_set(error, "%s is %s in its first frame, so none of it can be read", file->name,
              file->damages ? "damaged" : "cut short");
    capture_close(capture);
    return NULL;
}

void capture_close(struct capture *capture)
{
    frame_file_close(capture->file);
    g_string_chunk_free(capture->texts);
    event_free(capture->event);
    g_array_unref(capture->descriptions);
    context_reader_clear(&capture->contexts);
    g_free(capture->spans);
    g_string_chunk_free(capture->span_texts);
    g_free(capture);
}

const struct capture_facts *capture_facts(const struct capture *capture)
{
    return &capture->facts;
}

static void announce_runtime(struct capture *capture, struct pb_input message, struct sink *sink)
{
    const char *texts[RUNTIME_PATH + 1] = {"", "", "", ""};

    for (struct pb_field field; pb_take_field(&message, &field);)
        if (field.id < G_N_ELEMENTS(texts))
            texts[field.id] = keep(capture->span_texts, &field);
    if (sink->found)
        sink->found(sink, texts[RUNTIME_NAME], texts[RUNTIME_VERSION], texts[RUNTIME_PATH]);
}

static void announce_thread(struct capture *capture, struct pb_input message,
                            const struct adjustment *adjustment)
{
    struct thread_name thread = {adjustment->name_host ? capture->facts.origin.host : "",
                                 .name = ""};

    for (struct pb_field field; pb_take_field(&message, &field);) {
        if (field.id == NAMED_PID)
            thread.pid = field.number;
        else if (field.id == NAMED_TID)
            thread.tid = field.number;
        else if (field.id == NAMED_AS)
            thread.name = keep(capture->span_texts, &field);
    }
    if (adjustment->sink->named)
        adjustment->sink->named(adjustment->sink, &thread);
}

static void reject_frame(struct capture *capture)
{
    frame_file_reject(capture->file);
    capture->columns[ROW_DESCRIPTION] = (struct pb_input){0};
}

static uint64_t bytes_in_contexts(const struct capture *capture)
{
    const GPtrArray *contexts = capture->contexts.contexts;
    struct pb_input rows = capture->columns[ROW_CONTEXT];
    uint64_t bytes = 0, number = 0;

    while (pb_left(&rows) && !rows.bad) {
        number += pb_unzigzag(pb_take_bare(&rows));
        if (number && number < contexts->len)
            bytes += ((const struct context *)contexts->pdata[number])->printed_size;
    }
    return bytes;
}

/* Rows share descriptions and contexts, so a small frame could otherwise stand for terabytes of
 * events. */
static bool inflates_too_much(const struct capture *capture)
{
    const GArray *descriptions = capture->descriptions;
    struct pb_input rows = capture->columns[ROW_DESCRIPTION];
    uint64_t bytes = bytes_in_contexts(capture), events = 0;

    while (pb_left(&rows) && !rows.bad && bytes <= MAX_FRAME_BYTES) {
        const uint64_t row = pb_take_bare(&rows);
        if (row / 2 < descriptions->len)
            bytes += pb_left(&g_array_index(descriptions, struct pb_input, row / 2));
        events += row % 2 == 0;
    }
    /* A frame beyond the usual size must need that size for its one event. */
    const uint64_t size = capture->file->frame->len;
    return bytes > MAX_FRAME_BYTES ||
           (size > 2 * FRAME_BYTES && (events != 1 || bytes + FRAME_BYTES < size));
}

/* Checks that the frame comes next in this capture. False if it must not be read. */
static bool check_place(struct capture *capture, struct pb_input frame)
{
    static const char *const disorders[] = {
        [PLACE_AHEAD] = ", where a frame is missing or out of order",
        [PLACE_BEHIND] = ", where a frame is repeated or out of order",
        [PLACE_FOREIGN] = ", where a frame belongs to another capture"};
    const enum frame_place place = frame_order_place(&capture->order, frame, capture->events);
    const bool after_damage = capture->file->damages > capture->damages_passed;

    if (place == PLACE_OTHER_START) {
        capture->joined = capture->exhausted = true;
        return false;
    }
    if (place != PLACE_NEXT && !(place == PLACE_AHEAD && after_damage)) {
        capture->disorder = capture->file->damages ? capture->disorder : disorders[place];
        frame_file_reject(capture->file);
    }
    if (place != PLACE_NEXT && place != PLACE_AHEAD)
        return false;
    capture->damages_passed = capture->file->damages;
    return true;
}

static void start_frame(struct capture *capture, struct pb_input frame,
                        const struct adjustment *adjustment)
{
    g_array_set_size(capture->descriptions, 0);
    context_reader_start_frame(&capture->contexts);
    g_string_chunk_clear(capture->span_texts);
    capture->span_count = 0;
    memset(capture->columns, 0, sizeof capture->columns);
    memset(capture->previous, 0, sizeof capture->previous);

    for (struct pb_field field; pb_take_field(&frame, &field);) {
        if (field.id == FRAME_RUNTIME)
            announce_runtime(capture, field.body, adjustment->sink);
        else if (field.id == FRAME_THREAD)
            announce_thread(capture, field.body, adjustment);
        else if (field.id == FRAME_EVENTS_BEFORE && field.number > capture->events)
            capture->skipped = field.number - capture->events;
        else if (field.id == FRAME_LAST)
            capture->finished = field.number;
        else if (field.id == FRAME_DESCRIPTION)
            g_array_append_val(capture->descriptions, field.body);
        else if (field.id == FRAME_TEXT || field.id == FRAME_CONTEXT)
            frame.bad = !context_reader_take(&capture->contexts, &field);
        else if (field.id - FRAME_COLUMNS < ROW_COLUMNS)
            capture->columns[field.id - FRAME_COLUMNS] = field.body;
        frame.bad |= capture->descriptions->len > MAX_FRAME_DESCRIPTIONS;
    }
    const bool oversized = inflates_too_much(capture);
    capture->file->oversized |= oversized;
    if (frame.bad || oversized)
        reject_frame(capture);
}

/* Fills in capture->event. False if the row is malformed. */
static bool take_row(struct capture *capture, const struct adjustment *adjustment, bool *is_open)
{
    struct event *event = capture->event;
    uint64_t *row = capture->previous;

    row[ROW_START] += row[ROW_DURATION];
    for (enum row_column column = 0; column < ROW_COLUMNS; column++) {
        if (column >= ROW_PROBE_TIME && !pb_left(&capture->columns[column]))
            continue;
        const uint64_t number = pb_take_bare(&capture->columns[column]);
        if (capture->columns[column].bad)
            return false;
        row[column] = column < ROW_START ? number : row[column] + pb_unzigzag(number);
    }
    const uint64_t index = row[ROW_DESCRIPTION] / 2;
    if (index >= capture->descriptions->len || row[ROW_ENCLOSING] > capture->span_count ||
        row[ROW_CONTEXT] >= capture->contexts.contexts->len)
        return false;
    *is_open = row[ROW_DESCRIPTION] % 2;
    event_reset(event);
    event->time_ns = row[ROW_START] + adjustment->shift_ns;
    event->duration_ns = row[ROW_DURATION];
    event->probe_ns = row[ROW_PROBE_TIME];
    event->id = row[ROW_ID] * adjustment->id_factor + adjustment->id_offset;
    event->pid = row[ROW_PID];
    event->tid = row[ROW_TID];
    event_set_context(event, capture->contexts.contexts->pdata[row[ROW_CONTEXT]]);
    if (row[ROW_ENCLOSING])
        event->enclosing = &capture->spans[capture->span_count - row[ROW_ENCLOSING]].event;
    return description_take(g_array_index(capture->descriptions, struct pb_input, index), event);
}

static bool keep_span(struct capture *capture, const struct event *event)
{
    const uint32_t depth = event->enclosing ? event->enclosing->depth + 1 : 0;
    GStringChunk *texts = capture->span_texts;

    if (capture->span_count == MAX_FRAME_SPANS || depth == MAX_ENCLOSING)
        return false;
    capture->spans = capture->spans ?: g_new(struct span, MAX_FRAME_SPANS);
    struct span *span = &capture->spans[capture->span_count++];
    span->event = (struct event){.time_ns = event->time_ns,
                                 .components = event->components,
                                 .id = event->id,
                                 .pid = event->pid,
                                 .tid = event->tid,
                                 .kind = event->kind,
                                 .runtime = g_string_chunk_insert_const(texts, event->runtime),
                                 .name = g_string_chunk_insert_const(texts, event->name),
                                 .engine = "",
                                 .context = event->context, /* which the frame keeps alive */
                                 .attributes = span->attributes,
                                 .enclosing = event->enclosing,
                                 .depth = depth};
    for (unsigned i = 0; i < G_N_ELEMENTS(outline_keys); i++) {
        const char *text = event_text(event, outline_keys[i]);
        if (text)
            span->attributes[span->event.attribute_count++] = (struct attribute){
                outline_keys[i], ATTRIBUTE_TEXT, .text = g_string_chunk_insert_const(texts, text)};
    }
    return true;
}

static void describe_skipped(struct capture *capture, const struct adjustment *adjustment)
{
    event_reset(capture->event);
    capture->event->kind = KIND_LOST;
    capture->event->time_ns = capture->latest_ns + adjustment->shift_ns;
    event_add_int(capture->event, COUNT_KEY, (int64_t)capture->skipped);
    capture->skipped = 0;
}

/* Reads one row, or starts the next frame. True if that gave an event. */
static bool advance(struct capture *capture, const struct adjustment *adjustment)
{
    struct pb_input frame;
    bool is_open;

    if (capture->skipped) {
        describe_skipped(capture, adjustment);
        return true;
    }
    if (!pb_left(&capture->columns[ROW_DESCRIPTION])) {
        capture->exhausted = capture->finished || !frame_file_next(capture->file, &frame);
        /* A preamble in the middle of a file decompresses to nothing. */
        if (!capture->exhausted && pb_left(&frame) && check_place(capture, frame))
            start_frame(capture, frame, adjustment);
        return false;
    }
    if (!take_row(capture, adjustment, &is_open) ||
        (is_open && !keep_span(capture, capture->event))) {
        reject_frame(capture);
        return false;
    }
    capture->latest_ns = capture->previous[ROW_START] + capture->previous[ROW_DURATION];
    return !is_open;
}

/* Shifts a launch's start on the device along with the event, and adds the host's name. */
static void adjust_attributes(struct capture *capture, const struct adjustment *adjustment)
{
    struct event *event = capture->event;

    if (adjustment->shift_ns && event_amount(event, DEVICE_START_KEY))
        ((struct attribute *)event_attribute(event, DEVICE_START_KEY))->integer =
            (int64_t)(event_amount(event, DEVICE_START_KEY) + adjustment->shift_ns);
    if (adjustment->name_host)
        event_add_text(event, HOST_KEY, capture->facts.origin.host);
}

/* Thousands of captures may be open, of which most are not being read. */
static void release_frame(struct capture *capture)
{
    frame_file_rest(capture->file);
    event_reset(capture->event);
    g_clear_pointer(&capture->spans, g_free);
    g_string_chunk_clear(capture->span_texts);
    g_free(g_array_steal(capture->descriptions, NULL));
    context_reader_clear(&capture->contexts);
    context_reader_init(&capture->contexts);
}

struct event *capture_next(struct capture *capture, const struct adjustment *adjustment)
{
    while (!capture->exhausted) {
        if (!advance(capture, adjustment))
            continue;
        capture->events += event_weight(capture->event);
        if (kind_names(capture->event->kind)) {
            adjust_attributes(capture, adjustment);
            return capture->event;
        }
        capture->unknown++;
    }
    release_frame(capture);
    return NULL;
}

bool capture_check(struct capture *capture, GError **error)
{
    struct frame_file *file = capture->file;

    if (capture->unknown)
        notice("warning: %" PRIu64 " events of %s are of kinds that need a newer tensortrace",
               capture->unknown, file->name);
    if (file->failure)
        return fail(error, "cannot read %s: %s", file->name, g_strerror(file->failure));
    if (file->damages)
        return fail(error, "%s is damaged at byte %" PRIu64 "%s%s%s; %s", file->name,
                    file->first_damage, capture->disorder ?: "",
                    file->damages > 1 ? capture->disorder ? ", and after" : " and after" : "",
                    file->oversized ? ", and inflates beyond the limits of a capture" : "",
                    capture->finished ? "its other frames were read, and the rest counted as lost"
                                      : "events from there on may be missing");
    if (capture->joined)
        return fail(error,
                    "%s is cut short, and another capture begins inside it; give joined captures "
                    "as separate files",
                    file->name);
    if (capture->exhausted && !capture->finished)
        notice("warning: %s is cut short, as by a crash or a full disk; its whole frames were read",
               file->name);
    if (capture->finished && frame_file_has_more(file))
        return fail(error, "%s goes on after its end; give joined captures as separate files",
                    file->name);
    return true;
}
