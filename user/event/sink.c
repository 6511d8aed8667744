#include "event/sink.h"

#include <inttypes.h>

void sink_ignore_origin(G_GNUC_UNUSED struct sink *sink,
                        G_GNUC_UNUSED const struct trace_origin *origin)
{
}

uint64_t event_weight(const struct event *event)
{
    return event->kind == KIND_LOST ? event_int(event, "count", 0) : event->kind != KIND_GAP;
}

bool delivery_is_complete(const struct delivery *delivery)
{
    return delivery->limit && delivery->shown >= delivery->limit;
}

void delivery_offer(struct delivery *delivery, struct event *event)
{
    if (delivery->selection->only_findings && event->kind < KIND_FINDING)
        return;
    if (delivery_is_complete(delivery) || !selection_admit(delivery->selection, event))
        return;
    if (event->kind == KIND_LOST)
        delivery->lost += event_weight(event);
    else
        delivery->shown += event_weight(event);
    delivery->sink->event(delivery->sink, event);
    if (delivery->sink->unwritten && event->kind != KIND_LOST)
        *delivery->sink->unwritten += event_weight(event);
}

void delivery_print_totals(const struct delivery *delivery)
{
    /* Only a failed write leaves any. Some of them may have reached the file before it failed. */
    const uint64_t unwritten = delivery->sink->unwritten ? *delivery->sink->unwritten : 0;

    scans_print_totals(&delivery->scans);
    notice("%" PRIu64 " events, %" PRIu64 " lost", delivery->shown - unwritten,
           delivery->lost + unwritten);
}
