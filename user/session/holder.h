/* Holds a thread of a target until the probes match its new code.
 *
 * Only ptrace can stop a thread and let it go however the tracer ends. But a thread that stays
 * under ptrace is woken by signals that it ignores, is closed to debuggers and LeakSanitizer, and
 * waits for a stopped tracer. So ptrace is used for moments:
 *
 *   1. A probe in the dynamic linker or the C library asks for a hold, and waits in the kernel.
 *   2. The holder seizes that thread. If it is about to fork or exec, it is followed through that
 *      one system call, and the child or the new program is the one that is held.
 *   3. The caller attaches, and releases the thread, which leaves ptrace.
 *
 * The holder has a thread to itself, so it answers while the caller is busy. If the tracer is
 * stopped, probes do not wait for it. If it is stopped during a hold, a timer continues it.
 *
 * SIGCHLD must be blocked in every thread. */
#pragma once

#include "kernel/process_table.h"
#include "target/child.h"

/* `command`, unless NULL, has been forked and not yet run. It is held after its exec, and reaped.
 */
struct holder *holder_new(struct programs *programs, struct process_table *table,
                          struct child *command, GError **error);

/* Every thread that is still held runs on. */
void holder_free(struct holder *holder);

/* Readable when a thread is held, or the command has ended. */
int holder_fd(const struct holder *holder);

/* The threads that were held since the last call, as an array of pid_t. The kernel's notices about
 * them can already be read. */
GArray *holder_take_held(struct holder *holder);
void holder_release(struct holder *holder, const GArray *threads);
