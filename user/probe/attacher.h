/* Keeps the probes of each traced process in step with the files that it maps. */
#pragma once

#include "probe/readiness.h"

struct attacher *attacher_new(struct programs *programs, struct catalog *catalog,
                              struct reader *reader, const struct selection *selection);

/* Returns when every probe is gone. */
void attacher_free(struct attacher *attacher);

/* Starts to follow a process. Its pidfd joins attacher_exit_fd(). */
bool attacher_add(struct attacher *attacher, pid_t pid, GError **error);
bool attacher_has(const struct attacher *attacher, pid_t pid);

/* For a process that was added by mistake. */
void attacher_remove(struct attacher *attacher, pid_t pid);

/* Links belong to a process's first thread, which an exec by another thread replaces. This removes
 * them, and the next scan starts afresh. */
void attacher_unlink(struct attacher *attacher, pid_t pid);

/* Attaches to whatever is new in a process that was added. If the process has been running its new
 * code since `since_ns`, which is otherwise 0, that time is reported as a gap. */
bool attacher_scan(struct attacher *attacher, pid_t pid, uint64_t since_ns, GError **error);

/* Before tracing stops: waits for the events that bridges still hold. */
void attacher_await_bridges(const struct attacher *attacher);

/* Starts to remove every probe but the dynamic linker's. Processes and libraries are still followed
 * and planned meanwhile, and attacher_resume() attaches to all of them. */
void attacher_pause(struct attacher *attacher);
bool attacher_resume(struct attacher *attacher, GError **error);

/* Whether the probes have gone, so that attacher_resume() would not wait for that. */
bool attacher_is_clear(const struct attacher *attacher);

/* Takes the probes out of processes that only inherited them through fork. */
void attacher_sweep(struct attacher *attacher);

/* Readable when a process has ended, or an adapter's turn may have because a bridge took over; then
 * call attacher_drop_ended(). */
int attacher_exit_fd(const struct attacher *attacher);
void attacher_drop_ended(struct attacher *attacher);

/* An array of pid_t. */
GArray *attacher_pids(const struct attacher *attacher);

const struct findings *attacher_findings(const struct attacher *attacher);
