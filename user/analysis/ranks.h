/* The ranks of a distributed job in a profile: the processes that have run collectives. For each it
 * has the time in them, and what else the rank did, by which a late one differs from the rest. */
#pragma once

#include "analysis/arrivals.h"
#include "analysis/profile_rows.h"

enum cause {
    CAUSE_CORES,
    CAUSE_DATA,
    CAUSE_PYTHON,
    CAUSE_OPERATIONS,
    CAUSE_NATIVE,
    CAUSE_WAITING,
    CAUSES
};

/* What a rank may spend its time on. */
struct activity {
    enum cause cause;
    enum sample_state state;
    const char *line; /* of a profile's row */
};

struct rank {
    char *host;
    uint32_t pid;
    int64_t number; /* negative if unknown */
    uint64_t start_ns, end_ns;
    uint64_t collectives, collective_ns; /* the second counts only exposed time */
    uint64_t blocked_ns;

    /* The longest that one of its pool threads, which carry out collectives, waited for a core.
     * After the end, only what is far above a typical rank's. */
    uint64_t stalled_ns;

    GArray *times;            /* of uint64_t, by activity; empty if it has no samples */
    struct lateness lateness; /* after the end */
};

struct ranks {
    GPtrArray *all; /* after the end only ranks, the latest first */
    GPtrArray *activities;
    uint64_t job_size; /* that of the largest group */
    struct arrivals *arrivals;
    GHashTable *by_process, *activity_numbers;
};

struct ranks *ranks_new(void);
void ranks_free(struct ranks *ranks);

void ranks_add_collective(struct ranks *ranks, const struct event *collective);

/* For a sample that is not in the background. The row must outlast the ranks. */
void ranks_add_sample(struct ranks *ranks, const struct event *sample,
                      const struct profile_row *row);

/* Gives the time so far that the thread of this background sample has waited for a core. */
void ranks_add_stall(struct ranks *ranks, const struct event *sample, uint64_t preempted_ns);

void ranks_finish(struct ranks *ranks);

static inline const struct rank *rank_at(const struct ranks *ranks, unsigned index)
{
    return ranks->all->pdata[index];
}

/* Of the time for which the rank was seen. */
static inline double rank_share(const struct rank *rank, double ns)
{
    return ns / (double)MAX(rank->end_ns - rank->start_ns, 1);
}
