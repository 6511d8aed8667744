/* Explains a distributed job that hangs: for each group that is stuck, the collective at which it
 * stopped, and where each of its members stands. */
#pragma once

#include "base/error.h"
#include "event/job_state.h"

enum standing {
    STANDING_WAITING,
    STANDING_FINISHED, /* its own part of the collective */
    STANDING_ABSENT,
    STANDING_EXITED,
    STANDING_UNSEEN, /* it was not looked at, so nothing is known */
};

struct member {
    int rank;
    enum standing standing;
    const struct job_rank *process;  /* NULL if it is unseen */
    const struct job_thread *thread; /* the one that best tells where it is, or NULL */

    /* What it waits in, or NULL. Unless it is STANDING_WAITING, that is another collective. */
    const struct unfinished *collective;
    const struct rank_group *group;
};

struct stall {
    const struct rank_group *group;
    uint64_t seq;       /* the group's first collective that is stuck */
    GArray *members;    /* by standing, then by rank */
    unsigned unnamed;   /* further unseen members, whose ranks are unknown too */
    bool is_mismatched; /* those who wait have called different collectives */
    bool is_deadlocked; /* it waits for groups that wait for each other */
};

/* An array of struct stall that borrows from the job. A stall comes before those that it waits for,
 * so the cause is last. Fails if the ranks are not those of one job. */
GArray *stalls_find(const struct job_state *job, GError **error);

/* Whether both have the same kind, and the same size as far as that is known. */
bool collectives_match(const struct unfinished *a, const struct unfinished *b);
