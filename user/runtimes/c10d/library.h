/* A library of PyTorch whose objects are read, and what has been learnt from it. */
#pragma once

#include "event/job_state.h"
#include "runtimes/c10d/layout.h"
#include "target/process.h"

#define MAX_UNFINISHED 4096 /* collectives of one group */

struct library {
    struct elf_file *file;
    struct gloo_layout *gloo;         /* NULL until it is needed */
    struct recorder_layout *recorder; /* likewise */
    GHashTable *tags;                 /* the offset of a work's tag, by the address of its run() */
};

/* A library as one process has loaded it. */
struct loaded {
    pid_t pid;
    struct library *library;
    uint64_t bias;
};

/* These two add to `process->groups`, and set `process->rank` if they learn it. */

/* `threads` are all of the process's, from the newest. */
bool gloo_read(const struct loaded *loaded, const GArray *threads, struct job_rank *process,
               GError **error);

/* The groups of other backends than gloo, as far as the flight recorder has them. */
bool recorder_read(const struct loaded *loaded, struct job_rank *process, GError **error);

/* From the uint64_t of a target. They stay unknown if one cannot be a rank. */
void rank_group_set_members(struct rank_group *group, const GArray *ranks);

/* Whether every rank's result of such a collective must have the same size. */
bool has_equal_results(const char *name);

bool has_thread_in(const GArray *threads, const char *text);

/* Whether the name of one of its native calls has this text in it. */
static inline bool thread_is_in(const struct job_thread *thread, const char *text)
{
    return strstr(thread->native, text);
}
