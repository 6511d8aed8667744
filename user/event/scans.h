/* The scans of tensors for --find: what each comes to, and how much of a run they covered. */
#pragma once

#include "event/event.h"

/* By enum sought. Ends with NULL. */
extern const char *const sought_names[];

struct sought_totals {
    uint64_t findings;
    uint64_t carriers; /* operations that passed on what they were given */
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

/* False if the tensor cannot hold a NaN or an infinity that matters. */
bool scans_need(const struct tensor *tensor);

/* Gives the tensor the scan that BPF sent, which may be NULL, or the reason for having none. */
void scans_settle(struct tensor *tensor, const struct scan *sent);

/* For an event whose inputs were scanned only as it ended. */
void scans_mark_overwritten(struct event *event);

void scans_count(struct scan_totals *totals, const struct event *event);
void scans_print_totals(const struct scan_totals *totals);
