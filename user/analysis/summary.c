#include "analysis/summary.h"

#include "analysis/profile_csv.h"
#include "analysis/profile_json.h"
#include "analysis/profile_text.h"

struct summary {
    struct stream_sink base;
    enum totals_format format;
    uint64_t kinds;
    struct profile profile;
};

static void add_event(struct sink *sink, const struct event *event)
{
    profile_add(&((struct summary *)sink)->profile, event);
}

static bool end(struct sink *sink, GError **error)
{
    struct summary *summary = (struct summary *)sink;
    struct stream *stream = summary->base.stream;

    profile_finish(&summary->profile);
    if (summary->format == TOTALS_JSON)
        profile_append_json(stream->buffer, &summary->profile);
    else if (summary->format == TOTALS_CSV)
        profile_append_csv(stream->buffer, &summary->profile);
    else
        profile_append_text(stream->buffer, &summary->profile, summary->kinds);
    return stream_close(stream, error);
}

static void summary_free(struct sink *sink)
{
    profile_clear(&((struct summary *)sink)->profile);
    stream_sink_free(sink);
}

struct sink *summary_new(struct stream *stream, enum grouping grouping, enum totals_format format,
                         uint64_t kinds)
{
    struct summary *summary = g_new(struct summary, 1);

    *summary = (struct summary){stream_sink(stream, add_event), .format = format, .kinds = kinds};
    summary->base.sink.end = end;
    summary->base.sink.free = summary_free;
    summary->base.sink.unhurried = true;
    profile_init(&summary->profile, grouping, MAX_ROWS);
    return &summary->base.sink;
}
