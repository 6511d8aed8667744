/* Finds the targets that the kernel does not announce: those that exist at the start, and processes
 * that are moved into a cgroup. */
#pragma once

#include "session/follower.h"

struct discovery {
    const struct targets *targets;
    struct process_table *table;
    struct follower *follower;

    /* The rest starts as zeros. */
    uint64_t polled_ns;
    bool has_cgroup; /* it has not been removed */
    bool warned_of_outsiders;
};

/* Finds the first targets, when they are pids or a cgroup. */
bool discovery_start(struct discovery *discovery, GError **error);

/* Looks for new members of the cgroup, unless it has just done so. */
void discovery_poll(struct discovery *discovery);

/* Call it after the first scan. Prints a hint if a target has children that are not followed, and
 * that seem to do the work. */
void discovery_hint_at_children(const struct discovery *discovery);
