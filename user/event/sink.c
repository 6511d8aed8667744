#include "event/sink.h"

#include <inttypes.h>

bool delivery_is_complete(const struct delivery *delivery)
{
    return delivery->limit && delivery->shown >= delivery->limit;
}

void delivery_offer(struct delivery *delivery, struct event *event)
{
    if (delivery_is_complete(delivery) || !selection_admit(delivery->selection, event))
        return;
    if (event->kind == KIND_LOST) {
        const struct attribute *count = event_attribute(event, "count");
        delivery->lost += count && count->type == ATTRIBUTE_INT ? count->integer : 0;
    } else if (event->kind != KIND_GAP) {
        delivery->shown++;
    }
    delivery->sink->event(delivery->sink, event);
}

void delivery_print_totals(const struct delivery *delivery)
{
    notice("%" PRIu64 " events, %" PRIu64 " lost", delivery->shown, delivery->lost);
}
