/* Follows the targets: their start, the libraries that they load, their children and their end.
 *
 * One thread calls watcher_start() and watcher_run(), and should then end, which releases a command
 * from ptrace. SIGCHLD must be blocked in every thread. */
#pragma once

#include "probe/scout.h"
#include "target/child.h"

struct watcher *watcher_new(struct programs *programs, struct attacher *attacher,
                            struct reader *reader, const struct targets *targets, GError **error);
void watcher_free(struct watcher *watcher);

/* Attaches to the pids or the cgroup, or starts the command and holds it at its first instruction;
 * then turns tracing on. */
bool watcher_start(struct watcher *watcher, GError **error);

/* Returns when `stop_fd` is readable, or the targets have ended. */
bool watcher_run(struct watcher *watcher, int stop_fd, GError **error);

/* NULL unless a command was started. */
struct child *watcher_child(struct watcher *watcher);
