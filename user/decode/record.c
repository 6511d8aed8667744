#include "decode/record.h"

static void fill_in(struct timeline *timeline, struct source *source,
                    const struct envelope *envelope, struct event *event)
{
    source->runtime->decode(source, envelope, envelope + 1, event);
    pending_data_claim(timeline_pending_data(timeline), envelope, event);
}

static void end_span(struct timeline *timeline, struct source *source,
                     const struct envelope *envelope, const struct place *place)
{
    uint64_t token;
    struct event *event = timeline_find(timeline, place, &token);

    if (!event || token != envelope->source)
        return;
    event->time_ns = envelope->call.start_ns;
    event->duration_ns = envelope->time_ns - envelope->call.start_ns;
    if (envelope->type == RECORD_THROWN)
        event->status = STATUS_FAILED;
    else
        fill_in(timeline, source, envelope, event);
    timeline_close(timeline, place, true);
}

static void start_event(struct timeline *timeline, struct source *source,
                        const struct envelope *envelope, struct event *event)
{
    event->runtime = source->runtime->name;
    event->lasts_beside_samples = source->probes->lasts_beside_samples;
    timeline_give_context(timeline, event);
    fill_in(timeline, source, envelope, event);
}

static void begin_span(struct timeline *timeline, struct source *source,
                       const struct envelope *envelope, const struct place *place)
{
    start_event(
        timeline, source, envelope,
        timeline_open(timeline, place, envelope->source, SPAN_END_EXPECTED, envelope->time_ns));
    timeline_announce(timeline, place);
}

static void decode_call(struct timeline *timeline, struct source *source,
                        const struct envelope *envelope)
{
    const struct place place = {envelope->pid, envelope->tid, ADAPTER_STACK, envelope->level};

    if (envelope->type == RECORD_OPEN) {
        begin_span(timeline, source, envelope, &place);
    } else if (envelope->type == RECORD_POINT) {
        struct event *event = timeline_draft(timeline, &place, envelope->time_ns);
        start_event(timeline, source, envelope, event);
        timeline_emit(timeline, event, ADAPTER_STACK);
    } else {
        end_span(timeline, source, envelope, &place);
    }
}

/* Such spans need not nest, so each is a stack of its own. */
static void decode_handled_span(struct timeline *timeline, struct source *source,
                                const struct envelope *envelope)
{
    const struct place place = {envelope->pid, envelope->tid, envelope->call.result | 1, 0};

    if (envelope->type == RECORD_BEGIN) {
        begin_span(timeline, source, envelope, &place);
        return;
    }
    struct event *span = timeline_find(timeline, &place, &(uint64_t){0});
    if (span && envelope->type == RECORD_NOTE) {
        fill_in(timeline, source, envelope, span);
    } else if (span) {
        span->duration_ns = envelope->time_ns - span->time_ns;
        timeline_close(timeline, &place, true);
    }
}

void record_decode(struct timeline *timeline, struct source *source,
                   const struct envelope *envelope)
{
    struct pending_data *pending = timeline_pending_data(timeline);

    if (envelope->type == RECORD_THREAD_END) {
        timeline_end_thread(timeline, envelope->pid, envelope->tid, envelope->time_ns);
        return;
    }
    timeline_set_spent(timeline, envelope->spent_ns);
    if (envelope->type == RECORD_CONTENTS || envelope->type == RECORD_SCAN) {
        pending_data_add(pending, envelope);
        return;
    }
    if (envelope->type == RECORD_PACKET && source->runtime->receive)
        source->runtime->receive(source, envelope, envelope + 1, timeline);
    else if (source->runtime->decode && envelope->type >= RECORD_BEGIN &&
             envelope->type <= RECORD_END)
        decode_handled_span(timeline, source, envelope);
    else if (source->runtime->decode)
        decode_call(timeline, source, envelope);
    pending_data_drop(pending, envelope->tid);
}
