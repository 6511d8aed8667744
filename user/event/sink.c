#include "event/sink.h"

void sink_ignore_origin(G_GNUC_UNUSED struct sink *sink,
                        G_GNUC_UNUSED const struct trace_origin *origin)
{
}

uint64_t event_weight(const struct event *event)
{
    return event->kind == KIND_LOST ? event_int(event, COUNT_KEY, 0) : event->kind != KIND_GAP;
}

static enum flow flush_sink(struct sink *sink)
{
    return stream_flush(((struct stream_sink *)sink)->stream);
}

static bool end_sink(struct sink *sink, GError **error)
{
    return stream_close(((struct stream_sink *)sink)->stream, error);
}

void stream_sink_free(struct sink *sink)
{
    stream_free(((struct stream_sink *)sink)->stream);
    g_free(sink);
}

struct stream_sink stream_sink(struct stream *stream,
                               void (*event)(struct sink *sink, const struct event *event))
{
    return (struct stream_sink){.sink = {.begin = sink_ignore_origin,
                                         .event = event,
                                         .flush = flush_sink,
                                         .end = end_sink,
                                         .free = stream_sink_free,
                                         .unhurried = is_regular_file(stream->fd)},
                                .stream = stream};
}
