#include "event/delivery.h"

#include "base/error.h"

#include <inttypes.h>

bool delivery_is_complete(const struct delivery *delivery)
{
    return delivery->limit && delivery->shown >= delivery->limit;
}

static bool is_hidden(const struct delivery *delivery, const struct event *event)
{
    return (delivery->selection->only_findings && event->kind < KIND_FINDING) ||
           delivery_is_complete(delivery);
}

static void begin(struct stage *stage, struct event *span)
{
    const struct delivery *delivery = (struct delivery *)stage;

    if (!is_hidden(delivery, span) && selection_admit_open(delivery->selection, span))
        delivery->sink->span_begins(delivery->sink, span);
}

static void end(struct stage *stage, struct event *event)
{
    struct delivery *delivery = (struct delivery *)stage;

    if (is_hidden(delivery, event) || !selection_admit(delivery->selection, event))
        return;
    const uint64_t weight =
        selection_implies(delivery->selection, event->kind) ? 0 : event_weight(event);
    *(event->kind == KIND_LOST ? &delivery->lost : &delivery->shown) += weight;
    delivery->sink->event(delivery->sink, event);
    if (delivery->sink->unwritten && event->kind != KIND_LOST)
        *delivery->sink->unwritten += weight;
}

static void reset(struct stage *stage, uint32_t pid, G_GNUC_UNUSED uint64_t time_ns)
{
    struct sink *sink = ((struct delivery *)stage)->sink;

    if (pid && sink->process_ends)
        sink->process_ends(sink, pid);
}

static void print_totals(const struct stage *stage)
{
    const struct delivery *delivery = (const struct delivery *)stage;
    /* Events stay unwritten only after a failed write, though some of them may have reached the
     * file. */
    const uint64_t unwritten = delivery->sink->unwritten ? *delivery->sink->unwritten : 0;

    notice("%" PRIu64 " events, %" PRIu64 " lost", delivery->shown - unwritten,
           delivery->lost + unwritten);
}

struct delivery delivery_to(struct sink *sink, const struct selection *selection, uint64_t limit)
{
    return (struct delivery){{.begin = sink->span_begins ? begin : NULL,
                              .end = end,
                              .reset = reset,
                              .print_totals = print_totals},
                             selection,
                             sink,
                             .limit = limit};
}
