/* The kernel's table of the processes that are followed, and its notices of their forks, execs,
 * libraries and exits: see bpf/tracer/processes.h. */
#pragma once

#include "kernel/programs.h"
#include "tracer/processes.h"

#include <sys/types.h>

/* One of pids, cgroup and command is given. */
struct targets {
    GArray *pids;
    char *cgroup; /* its folder */
    char **command;
    bool follow; /* children too */
};

extern const struct program processes_program;

struct process_table *process_table_new(struct programs *programs, const struct targets *targets,
                                        GError **error);
void process_table_free(struct process_table *table);

volatile struct tt_following *process_table_settings(const struct process_table *table);

/* Returns the `added_ns` of the new entry; 0 if the process is already followed, or there is no
 * room. */
uint64_t process_table_add(struct process_table *table, pid_t pid);
void process_table_remove(struct process_table *table, pid_t pid);

/* The `added_ns` of a followed process; 0 once it has ended, and before its pid can be reused. */
uint64_t process_table_find(const struct process_table *table, pid_t pid);

/* An array of pid_t. */
GArray *process_table_pids(const struct process_table *table);

/* From now on, a thread of this process that unloads a library waits for session/holder.c. False if
 * that was already so. */
bool process_table_hold_at_unload(struct process_table *table, pid_t pid);

/* Forgets the forks that are not followed. True if there were any. */
bool process_table_clear_strays(struct process_table *table);

/* The descriptor is readable when there are notices. The array, of struct process_notice, lasts
 * until the next call. */
int process_table_notice_fd(const struct process_table *table);
const GArray *process_table_read_notices(struct process_table *table);
