/* A stretch of time that is traced under --max-overhead:
 *
 *   gap_ns          since_ns          from_ns           sample_until_ns     until_ns
 *      | no probes     | lead-in         | sample          | the rest          |
 *
 * The lead-in shows nothing. It lets spans begin, so that events inside them get their true depth,
 * and a long span is as likely to be shown as a short one. The gap runs to its end.
 *
 * Events that end in the sample also stand for those of the gap. Its length is fixed beforehand, so
 * what happens in it cannot bias that estimate. */
#pragma once

#include "base/clock.h"
#include "event/selection.h"

#define WINDOW_GAP_NAME "between windows"

#define MAX_WEIGHT 1000000
#define MAX_LEAD_IN_NS NS_PER_SECOND

struct window {
    uint64_t gap_ns, since_ns, from_ns, sample_until_ns, until_ns;
    uint32_t weight;
    double scale; /* not 0 if the trace ends with the gap, and there is no window */
};

#define ENDLESS_WINDOW ((struct window){.until_ns = UINT64_MAX})

/* How many events this one counts as. */
static inline uint64_t event_stands_for(const struct event *event)
{
    const uint64_t weight = event_amount(event, STANDS_FOR_KEY);

    return CLAMP(weight, 1, MAX_WEIGHT);
}

/* Whether the event is to be delivered; if so, gives it its weight. */
bool window_admit(const struct window *window, const struct selection *selection,
                  struct event *event);

/* Fills in an event for the gap before the window. */
void window_describe_gap(const struct window *window, struct event *event);
