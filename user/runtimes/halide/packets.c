/* The format -f halide: the binary packets that Halide writes to HL_TRACE_FILE. */
#include "runtimes/halide/trace.h"

#include "event/pipeline_step.h"

#include <inttypes.h>
#include <string.h>

/* halide_trace_packet_t. After it come the coordinates, value, name and tag, padded to 4 bytes. */
struct packet {
    uint32_t size;
    int32_t id;
    struct halide_type type;
    int32_t code, parent, value_index, coordinate_count;
};

struct packets {
    struct stream_sink base;
    uint32_t pid;
    uint64_t lost, gaps, partial, foreign;
};

static void append_packet(GString *out, const struct event *event, const struct step_fields *fields)
{
    const size_t name_size = strlen(event->name) + 1, tag_size = strlen(fields->tag) + 1;
    const size_t size = sizeof(struct packet) + fields->coordinate_count * sizeof(int32_t) +
                        fields->value_size + name_size + tag_size;
    const struct packet packet = {.size = (size + 3) & ~3,
                                  .id = event_int(event, STEP_ID_KEY, 0),
                                  .type = fields->type,
                                  .code = fields->code,
                                  .parent = event_int(event, STEP_PARENT_KEY, 0),
                                  .value_index = fields->value_index,
                                  .coordinate_count = fields->coordinate_count};

    g_string_append_len(out, (const char *)&packet, sizeof packet);
    for (unsigned i = 0; i < fields->coordinate_count; i++) {
        const int32_t coordinate = fields->coordinates[i];
        g_string_append_len(out, (const char *)&coordinate, sizeof coordinate);
    }
    g_string_append_len(out, fields->value, fields->value_size);
    g_string_append_len(out, event->name, name_size);
    g_string_append_len(out, fields->tag, tag_size);
    g_string_append_len(out, "\0\0", packet.size - size);
}

static void write_event(struct sink *sink, const struct event *event)
{
    struct packets *packets = (struct packets *)sink;
    struct step_fields fields;

    if (event->kind == KIND_LOST)
        packets->lost += event_int(event, COUNT_KEY, 0);
    packets->gaps += event->kind == KIND_GAP;
    if (step_code(event) < 0)
        return;
    if (!packets->pid)
        packets->pid = event->pid;
    if (event->pid != packets->pid) {
        packets->foreign++;
    } else if (event->cut || !step_fields_from_event(event, &fields)) {
        packets->partial++;
    } else {
        append_packet(packets->base.stream->buffer, event, &fields);
        stream_appended(packets->base.stream);
    }
}

/* The format has no way to mark what is missing. */
static bool end(struct sink *sink, GError **error)
{
    const struct packets *packets = (struct packets *)sink;

    if (packets->lost)
        notice("the Halide trace has holes where events were lost; try a larger --buffer");
    if (packets->gaps)
        notice("the Halide trace has holes for %" PRIu64 " stretches of time that were not traced",
               packets->gaps);
    if (packets->partial)
        notice("the Halide trace leaves out %" PRIu64 " events that were cut short or have a type "
               "that Halide lacks",
               packets->partial);
    if (packets->foreign)
        notice("a Halide trace holds one process, so it leaves out %" PRIu64 " events that are not "
               "from pid %u",
               packets->foreign, packets->pid);
    return stream_close(packets->base.stream, error);
}

static struct sink *new_sink(struct stream *stream,
                             G_GNUC_UNUSED const struct format_options *options)
{
    struct packets *packets = g_new(struct packets, 1);

    *packets = (struct packets){.base = stream_sink(stream, write_event)};
    packets->base.sink.end = end;
    return &packets->base.sink;
}

const struct format halide_format = {"halide", new_sink, .only_kinds = STEP_KINDS,
                                     .is_binary = true};
