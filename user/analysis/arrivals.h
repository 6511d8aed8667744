/* Matches collectives across ranks, to find how late each rank comes and how long it waits for
 * others. They may be given in any order, and hosts need no common clock.
 *
 * Past a limit it keeps only a sample of the collectives, the same for every rank, and the results
 * are estimates. */
#pragma once

#include "event/event.h"

/* Times are scaled up from the collectives that were matched to all of the process's. */
struct lateness {
    double waiting_ns; /* in its collectives, until the last rank had come */
    double late_ns;    /* after half of the ranks had come, while one of them waited */
    double latest_ns;  /* the largest part of that from a single collective */
    double matched;    /* the share of its collectives, of those that were kept */
};

struct arrivals *arrivals_new(void);
void arrivals_free(struct arrivals *arrivals);

/* Takes a whole collective. The caller numbers processes from 0, and fewer than 65,536. */
void arrivals_add(struct arrivals *arrivals, unsigned process, const struct event *collective);

/* How many collectives each one that was kept stands for. */
uint64_t arrivals_stride(const struct arrivals *arrivals);

/* After the last one. Gives an array of struct lateness, by process. */
GArray *arrivals_match(struct arrivals *arrivals, unsigned processes);
