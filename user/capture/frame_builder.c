#include "capture/frame_builder.h"

#include "capture/contexts.h"
#include "capture/description.h"
#include "capture/schema.h"

#include <string.h>

/* A collision evicts an entry from either cache. That only repeats some bytes, which zstd
 * compresses. */
#define DESCRIPTION_SLOT_BITS 14
#define SPAN_SLOTS 1024

/* For the tags and lengths of the columns, and the frame's own small fields. */
#define FRAME_OVERHEAD (96 + FRAME_NAME_BYTES)

struct known_description {
    uint32_t offset, size, index;
};

struct known_span {
    uint64_t id;
    uint32_t number, enclosing; /* from 1 */
};

struct frame_builder {
    const struct selection *selection;
    GString *descriptions; /* and contexts */
    GString *scratch, *columns[ROW_COLUMNS];
    struct context_writer *contexts;
    struct {
        uint32_t description_count, span_count;
        size_t expanded_bytes;
        bool has_contexts;
        uint64_t previous[ROW_COLUMNS];
        struct known_description descriptions[1 << DESCRIPTION_SLOT_BITS];
        struct known_span spans[SPAN_SLOTS];
    } frame;
};

struct frame_builder *frame_builder_new(const struct selection *selection)
{
    struct frame_builder *builder = g_new0(struct frame_builder, 1);

    builder->selection = selection;
    builder->descriptions = g_string_new(NULL);
    builder->scratch = g_string_new(NULL);
    builder->contexts = context_writer_new();
    for (enum row_column column = 0; column < ROW_COLUMNS; column++)
        builder->columns[column] = g_string_new(NULL);
    return builder;
}

void frame_builder_free(struct frame_builder *builder)
{
    g_string_free(builder->descriptions, true);
    g_string_free(builder->scratch, true);
    context_writer_free(builder->contexts);
    for (enum row_column column = 0; column < ROW_COLUMNS; column++)
        g_string_free(builder->columns[column], true);
    g_free(builder);
}

/* Hashes a word at a time: GLib's hashes go by the byte, and this runs for every event. */
static unsigned slot_of(const GString *bytes)
{
    uint64_t hash = bytes->len, word;

    for (size_t done = 0; done < bytes->len; done += sizeof word) {
        word = 0;
        memcpy(&word, bytes->str + done, MIN(sizeof word, bytes->len - done));
        hash = (hash ^ hash >> 29 ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    }
    return hash >> (64 - DESCRIPTION_SLOT_BITS);
}

static uint32_t intern(struct frame_builder *builder, const GString *description)
{
    struct known_description *known = &builder->frame.descriptions[slot_of(description)];
    GString *all = builder->descriptions;

    if (known->size != description->len ||
        memcmp(all->str + known->offset, description->str, known->size) != 0) {
        pb_put_bytes(all, FRAME_DESCRIPTION, description->str, description->len);
        *known = (struct known_description){all->len - description->len, description->len,
                                            builder->frame.description_count++};
    }
    return known->index;
}

static void put_row(struct frame_builder *builder, const struct event *event, bool is_open,
                    uint32_t enclosing)
{
    GString *description = g_string_truncate(builder->scratch, 0);
    uint64_t *previous = builder->frame.previous;

    (is_open ? description_put_outline : description_put)(description, event);
    builder->frame.expanded_bytes +=
        description->len + (event->context ? event->context->printed_size : 0);
    builder->frame.has_contexts |= event->context != NULL;
    const uint32_t context =
        context_writer_add(builder->contexts, event->context, builder->descriptions);
    const uint64_t row[ROW_COLUMNS] = {
        [ROW_DESCRIPTION] = 2 * intern(builder, description) + is_open,
        [ROW_ENCLOSING] = enclosing ? builder->frame.span_count + 1 - enclosing : 0,
        [ROW_DURATION] = is_open ? 0 : event->duration_ns,
        [ROW_START] = event->time_ns,
        [ROW_ID] = event->id,
        [ROW_PID] = event->pid,
        [ROW_TID] = event->tid,
        [ROW_PROBE_TIME] = is_open ? 0 : event->probe_ns,
        [ROW_CONTEXT] = context};
    for (enum row_column column = 0; column < ROW_COLUMNS; column++) {
        pb_put_bare(builder->columns[column],
                    column < ROW_START ? row[column] : pb_zigzag(row[column] - previous[column]));
        previous[column] = row[column];
    }
    previous[ROW_START] += row[ROW_DURATION];
}

static uint32_t put_span(struct frame_builder *builder, const struct event *span,
                         uint32_t enclosing)
{
    struct known_span *known = &builder->frame.spans[span->id % SPAN_SLOTS];

    if (!known->number || known->id != span->id || known->enclosing != enclosing) {
        put_row(builder, span, true, enclosing);
        *known = (struct known_span){span->id, ++builder->frame.span_count, enclosing};
    }
    return known->number;
}

static bool is_too_deep(const struct selection *selection, const struct event *span)
{
    uint32_t depth = 0;

    if (!selection->levels || selection->levels >= MAX_ENCLOSING)
        return false;
    for (const struct event *outer = span->enclosing; outer; outer = outer->enclosing)
        depth += outer->match == MATCH_YES && !kind_is_scope(outer->kind) &&
                 strcmp(outer->runtime, span->runtime) == 0;
    return depth >= selection->levels;
}

/* Writes the event's enclosing spans that the frame lacks. Returns the number of the innermost. */
static uint32_t put_enclosing(struct frame_builder *builder, const struct event *event)
{
    const struct event *shown[MAX_ENCLOSING];
    unsigned count = 0;
    uint32_t number = 0;

    for (const struct event *span = event->enclosing; span && count < MAX_ENCLOSING;
         span = span->enclosing)
        if (span->match == MATCH_YES && !is_too_deep(builder->selection, span))
            shown[count++] = span;
    while (count)
        number = put_span(builder, shown[--count], number);
    return number;
}

bool frame_builder_add(struct frame_builder *builder, const struct event *event)
{
    const size_t descriptions_before = builder->descriptions->len;
    size_t before[ROW_COLUMNS];

    for (enum row_column column = 0; column < ROW_COLUMNS; column++)
        before[column] = builder->columns[column]->len;
    put_row(builder, event, false, put_enclosing(builder, event));

    size_t size = FRAME_OVERHEAD + builder->descriptions->len;
    for (enum row_column column = 0; column < ROW_COLUMNS; column++)
        size += builder->columns[column]->len;
    if (!descriptions_before ||
        (size <= FRAME_BYTES && builder->frame.span_count <= MAX_FRAME_SPANS &&
         builder->frame.expanded_bytes <= MAX_FRAME_BYTES))
        return true;
    g_string_truncate(builder->descriptions, descriptions_before);
    for (enum row_column column = 0; column < ROW_COLUMNS; column++)
        g_string_truncate(builder->columns[column], before[column]);
    return false;
}

void frame_builder_finish(struct frame_builder *builder, GString *out)
{
    if (!builder->descriptions->len)
        return;
    g_string_append_len(out, builder->descriptions->str, (gssize)builder->descriptions->len);
    g_string_truncate(builder->descriptions, 0);
    for (enum row_column column = 0; column < ROW_COLUMNS; column++) {
        GString *numbers = builder->columns[column];
        if (column != ROW_CONTEXT || builder->frame.has_contexts)
            pb_put_bytes(out, FRAME_COLUMNS + column, numbers->str, numbers->len);
        g_string_truncate(numbers, 0);
    }
    context_writer_start_frame(builder->contexts);
    memset(&builder->frame, 0, sizeof builder->frame);
}
