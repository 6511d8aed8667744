/* How much of a run --find could scan, and what it saw. */
#pragma once

#include "event/scans.h"

struct sought_totals {
    uint64_t findings;
    uint64_t carriers; /* operations that only passed on a bad value from an input */
    uint64_t first_carrier_ns;
    char first_carrier[128];
};

struct scan_totals {
    uint64_t sought; /* bits of enum sought */
    uint64_t operations;
    uint64_t cut_operations; /* with more inputs than could be scanned */
    uint64_t tensors[SCAN_STATES];
    struct sought_totals of[FIND_INF + 1];
};

void scan_totals_add(struct scan_totals *totals, const struct event *event);
void scan_totals_print(const struct scan_totals *totals);
