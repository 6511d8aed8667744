/* Acts on the kernel's notices about the followed processes, so that each gets events or a gap for
 * all of its life. */
#pragma once

#include "session/attacher.h"

struct follower *follower_new(struct process_table *table, struct attacher *attacher,
                              struct reader *reader);
void follower_free(struct follower *follower);

/* Takes on a process that was just entered in the table. It has been running untraced from
 * `since_ns`, which is 0 if that is no loss. Failing to attach to one that `is_named` by the user
 * ends the trace; for any other that is a warning. */
void follower_add(struct follower *follower, pid_t pid, uint64_t since_ns, bool is_named);

/* For the command before its exec, while it is still a copy of the tracer. */
void follower_add_command(struct follower *follower, pid_t pid);

/* Reads the notices, and brings the probes up to date. Held threads may be released afterwards. */
bool follower_attend(struct follower *follower, GError **error);

/* Tracing begins: nothing before this is a gap. */
void follower_begin(struct follower *follower, uint64_t time_ns);

/* Ends every gap that is open. If `is_early`, the user expected the remaining processes to be
 * traced to their ends, so each gets a gap. */
void follower_finish(struct follower *follower, bool is_early);

unsigned follower_count(const struct follower *follower);

/* Whether any process has a selected runtime, or is changing so that it may soon load one. */
bool follower_expects_events(const struct follower *follower);

/* NULL unless the process is followed. */
const struct tracee *follower_find(const struct follower *follower, pid_t pid);
