/* Follows targets that the tracer did not start. They are never stopped and nothing announces their
 * forks and execs, so the scout looks for those, and for new members of a cgroup. */
#pragma once

#include "probe/attacher.h"

/* One of pids, cgroup and command is given. */
struct targets {
    GArray *pids;
    char *cgroup; /* its folder */
    char **command;
    bool follow; /* children too */
};

struct scout *scout_new(struct attacher *attacher, struct reader *reader,
                        const struct targets *targets);
void scout_free(struct scout *scout);

/* These fail only over a pid that the user gave. Trouble with any other process is a notice. */

/* Attaches to the targets that exist now. */
bool scout_start(struct scout *scout, GError **error);

/* Attaches to what is new, unless scout_wait_ms() are yet to pass. */
bool scout_poll(struct scout *scout, GError **error);

/* As attacher_scan(), for a process that may have called exec. */
bool scout_scan(struct scout *scout, pid_t pid, uint64_t since_ns, GError **error);

int scout_wait_ms(const struct scout *scout);

/* False once every target has ended and no more can come. */
bool scout_has_targets(const struct scout *scout);
