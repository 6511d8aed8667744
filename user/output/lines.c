/* The formats that print each event as a line of text. */
#include "decode/runtime.h"
#include "output/columns.h"
#include "output/json_lines.h"
#include "output/verbose.h"

enum line_format {
    LINES_VERBOSE, /* CSV in a pipe, aligned columns on a terminal */
    LINES_CSV,     /* on a terminal too */
    LINES_NATIVE,
    LINES_JSON,
};

struct lines {
    struct stream_sink base;
    enum line_format format;
    struct line_style style;
    bool aligned, headed;
    struct column_widths widths;
    GHashTable *introduced; /* runtimes that have printed a native line */
};

static void write_heading(struct lines *lines)
{
    if (lines->aligned)
        columns_append_heading(lines->base.stream->buffer, &lines->style, &lines->widths);
    else
        verbose_append_heading(lines->base.stream->buffer, &lines->style);
    lines->headed = true;
}

static void begin(struct sink *sink, const struct trace_origin *origin)
{
    struct lines *lines = (struct lines *)sink;

    lines->style.wall_offset_ns = origin->wall_ns - origin->monotonic_ns;
    lines->style.start_ns = origin->monotonic_ns;
    if (lines->format == LINES_JSON)
        json_append_header(lines->base.stream->buffer, origin);
    else if (lines->format != LINES_NATIVE)
        write_heading(lines);
}

static bool write_own_line(struct lines *lines, const struct event *event)
{
    const struct runtime *runtime = runtime_by_name(event->runtime);

    if (!runtime || !runtime->native ||
        !runtime->native(lines->base.stream->buffer, event, &lines->style,
                         !g_hash_table_contains(lines->introduced, runtime)))
        return false;
    g_hash_table_add(lines->introduced, (void *)runtime);
    return true;
}

static bool write_native(struct lines *lines, const struct event *event)
{
    /* These may have an operation's name and runtime, but are no call of it. */
    if (event->kind == KIND_FINDING || event->kind == KIND_SAMPLE || event->kind == KIND_STEP)
        return false;
    if (write_own_line(lines, event))
        return true;
    for (const struct runtime *const *runtime = runtimes; *runtime; runtime++)
        if ((*runtime)->native_for_others &&
            (*runtime)->native_for_others(lines->base.stream->buffer, event, &lines->style, false))
            return true;
    return false;
}

static void write_verbose(struct lines *lines, const struct event *event)
{
    if (!lines->headed)
        write_heading(lines);
    if (lines->aligned)
        columns_append_event(lines->base.stream->buffer, event, &lines->style, &lines->widths);
    else
        verbose_append_event(lines->base.stream->buffer, event, &lines->style);
}

static void write_event(struct sink *sink, const struct event *event)
{
    struct lines *lines = (struct lines *)sink;

    if (lines->format == LINES_JSON)
        json_append_event(lines->base.stream->buffer, event);
    else if (lines->format != LINES_NATIVE || !write_native(lines, event))
        write_verbose(lines, event);
    stream_appended(lines->base.stream);
}

static void lines_free(struct sink *sink)
{
    g_hash_table_unref(((struct lines *)sink)->introduced);
    stream_sink_free(sink);
}

static struct sink *lines_new(struct stream *stream, enum line_format format, bool timestamp)
{
    struct lines *lines = g_new(struct lines, 1);

    *lines =
        (struct lines){.base = stream_sink(stream, write_event),
                       .format = format,
                       .style = {.timestamp = timestamp, .colour = stream_wants_colour(stream)},
                       .aligned = format == LINES_VERBOSE && stream_is_terminal(stream),
                       .introduced = g_hash_table_new(NULL, NULL)};
    lines->base.sink.begin = begin;
    lines->base.sink.free = lines_free;
    return &lines->base.sink;
}

static struct sink *new_verbose(struct stream *stream, const struct format_options *options)
{
    return lines_new(stream, LINES_VERBOSE, options->timestamp);
}

static struct sink *new_csv(struct stream *stream, const struct format_options *options)
{
    return lines_new(stream, LINES_CSV, options->timestamp);
}

static struct sink *new_native(struct stream *stream, const struct format_options *options)
{
    return lines_new(stream, LINES_NATIVE, options->timestamp);
}

static struct sink *new_json(struct stream *stream, const struct format_options *options)
{
    return lines_new(stream, LINES_JSON, options->timestamp);
}

const struct format verbose_format = {"verbose", new_verbose, TOTALS_TEXT, .is_for_people = true};
const struct format csv_format = {"csv", new_csv, TOTALS_CSV, .is_for_people = true};
const struct format native_format = {"native", new_native, .shows_cpu_times = true,
                                     .is_for_people = true};
const struct format json_format = {"json", new_json, .totals = TOTALS_JSON};
