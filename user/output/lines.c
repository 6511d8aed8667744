#include "output/lines.h"

#include "output/accelerate.h"
#include "output/columns.h"
#include "output/json.h"
#include "output/litert.h"
#include "output/verbose.h"
#include "runtimes/runtime.h"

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
    GString *out = lines->base.stream->buffer;

    return write_own_line(lines, event) || litert_append_dump(out, event) ||
           ((g_str_equal(event->runtime, "accelerate") || g_str_equal(event->runtime, "cupti")) &&
            accelerate_native(out, event, &lines->style, false));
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
    else if (lines->format != LINES_NATIVE || event->kind == KIND_FINDING ||
             !write_native(lines, event))
        write_verbose(lines, event);
    stream_appended(lines->base.stream);
}

static void lines_free(struct sink *sink)
{
    g_hash_table_unref(((struct lines *)sink)->introduced);
    stream_sink_free(sink);
}

struct sink *lines_new(struct stream *stream, enum line_format format, bool timestamp)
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
