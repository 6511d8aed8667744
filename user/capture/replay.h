/* Plays captures into a pipeline as one trace. Several are merged by the wall-clock time at which
 * their events ended, and times are given on the monotonic clock of the one that began first. */
#pragma once

#include "stages/pipeline.h"

struct replay_options {
    const GArray *pids;   /* only these processes; NULL or empty for all */
    uint64_t duration_ns; /* only this long from the start; 0 for all */
    bool progress;        /* may be shown on standard error, if that is a terminal */

    /* Plays each to its end before the next, for a sink that needs no order among processes. Memory
     * then hardly grows with their number. */
    bool one_by_one;
};

/* `paths` ends with NULL. Fails if one capture is among them twice. */
struct replay *replay_open(const char *const *paths, GError **error);
void replay_free(struct replay *replay);
typedef struct replay Replay;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Replay, replay_free)

/* The kinds that were selected for any of the captures. */
uint64_t replay_kinds(const struct replay *replay);

/* Calls the sink from begin() to end(). Prints its own messages, and returns the exit status. */
int replay_run(struct replay *replay, const struct replay_options *options,
               struct pipeline *pipeline);
