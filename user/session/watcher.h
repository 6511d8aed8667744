/* The loop that follows the targets. It waits for the kernel's notices, for held threads and for
 * writers of leased files, and passes each on.
 *
 * One thread makes these calls. SIGCHLD and LEASE_SIGNAL must be blocked in every thread. */
#pragma once

#include "session/attacher.h"
#include "target/child.h"

struct watcher *watcher_new(struct programs *programs, struct process_table *table,
                            struct attacher *attacher, struct reader *reader,
                            const struct targets *targets);
void watcher_free(struct watcher *watcher);

/* Attaches to the pids or the cgroup, or starts the command and holds it at its first instruction;
 * then turns tracing on. */
bool watcher_start(struct watcher *watcher, GError **error);

/* Says so if a target's children, which are not followed, seem to do the work. */
void watcher_hint_at_children(const struct watcher *watcher);

/* Returns when `stop_fd` is readable, or the targets have ended. */
bool watcher_run(struct watcher *watcher, int stop_fd, GError **error);

/* Reports the gaps that are still open, turns tracing off, and releases every held thread. */
void watcher_finish(struct watcher *watcher);

/* NULL unless a command was started. */
struct child *watcher_child(struct watcher *watcher);
