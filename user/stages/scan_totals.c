#include "stages/scan_totals.h"

#include "base/error.h"

#include <inttypes.h>

void scan_totals_add(struct scan_totals *totals, const struct event *event)
{
    totals->operations++;
    totals->cut_operations += event->inputs_cut;
    for (unsigned i = 0; i < event->tensor_count; i++) {
        const struct tensor *tensor = &event->tensors[i];
        if (scans_need(tensor))
            totals->tensors[tensor->scan.state ? tensor->scan.state : scans_obstacle(tensor)]++;
    }
}

static void print_unscanned(const struct scan_totals *totals)
{
    static const char *const reasons[SCAN_STATES] = {
        [SCAN_NONE] = "whose memory the runtime does not offer",
        [SCAN_ON_DEVICE] = "in device memory",
        [SCAN_UNKNOWN_TYPE] = "of a quantised, 8-bit or complex type",
        [SCAN_UNREADABLE] = "unreadable",
        [SCAN_TOO_LARGE] = "too large",
        [SCAN_LOST] = "lost for want of a larger --buffer",
    };
    g_autoptr(GString) list = g_string_new(NULL);
    uint64_t count = 0;

    for (enum scan_state state = 0; state < SCAN_STATES; state++) {
        if (state == SCAN_DONE || !totals->tensors[state])
            continue;
        g_string_append_printf(list, "%s%" PRIu64 " %s", count ? "; " : "", totals->tensors[state],
                               reasons[state]);
        count += totals->tensors[state];
    }
    if (count)
        notice("%" PRIu64 " tensors could not be scanned: %s", count, list->str);
}

void scan_totals_print(const struct scan_totals *totals)
{
    notice("scanned %" PRIu64 " tensors of %" PRIu64 " operations for %s: %" PRIu64 " findings",
           totals->tensors[SCAN_DONE], totals->operations,
           totals->sought == FIND_BOTH ? "nan and inf" : sought_names[totals->sought],
           totals->of[FIND_NAN].findings + totals->of[FIND_INF].findings);
    print_unscanned(totals);
    if (totals->cut_operations)
        notice("%" PRIu64 " operations had more inputs than can be scanned, and were not blamed",
               totals->cut_operations);
    for (enum sought sought = FIND_NAN; sought <= FIND_INF; sought++) {
        const struct sought_totals *of = &totals->of[sought];
        if (of->carriers && !of->findings)
            notice("%s came from outside the scanned operations, and passed through %" PRIu64
                   " of them; it was first seen in %s",
                   sought_names[sought], of->carriers, of->first_carrier);
    }
}
