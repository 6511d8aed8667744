/* Keeps the list of traced processes, and attaches, pauses or removes the probes of all of them. */
#pragma once

#include "session/tracee.h"

struct attacher *attacher_new(struct programs *programs, struct catalog *catalog,
                              struct reader *reader, struct process_table *table,
                              const struct selection *selection);

/* Returns when every probe is gone. */
void attacher_free(struct attacher *attacher);

/* The attacher owns the process until it is removed. Any gaps that are open end at `time_ns`. */
struct tracee *attacher_add(struct attacher *attacher, pid_t pid);
void attacher_remove(struct attacher *attacher, struct tracee *process, uint64_t time_ns);

/* Takes the probes off each file that is about to be overwritten, and lets its writer go on.
 * Returns the pids that may still map such a file. */
GArray *attacher_yield_to_writers(struct attacher *attacher);

/* Releases the links and files that are no longer used. Returns the milliseconds within which to
 * call it again. */
int attacher_tidy(struct attacher *attacher);

/* Before tracing stops: waits for the events that bridges still hold. */
void attacher_await_bridges(const struct attacher *attacher);

/* Starts to remove every probe but the dynamic linker's. Processes and libraries are still followed
 * and planned meanwhile, and attacher_resume() attaches to all of them. */
void attacher_pause(struct attacher *attacher);
bool attacher_resume(struct attacher *attacher, GError **error);

/* Whether the old probes have been removed, so that attacher_resume() would not wait for them. */
bool attacher_is_clear(const struct attacher *attacher);

/* Takes the probes out of processes that only inherited them through fork. */
void attacher_sweep(struct attacher *attacher);

/* An array of pid_t. */
GArray *attacher_pids(const struct attacher *attacher);

struct source_setup *attacher_source_setup(const struct attacher *attacher);
const struct found_runtimes *attacher_found_runtimes(const struct attacher *attacher);
