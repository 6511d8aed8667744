/* Puts the batches of a runtime's bridge in order with the other records of its process.
 *
 * An adapter's record reaches the ring at once, and the bridge's span around it only with the next
 * batch. So it waits here for its thread's batch, and is replayed among those records by its time.
 * The bridge sweeps up all batches every 20 ms and says so, which ends every wait.
 *
 * The first sweep is also where a bridge takes over from the adapter: the adapter gives the
 * operations that ended before it, and the bridge those that begin after it. */
#pragma once

#include "decode/runtime.h"

typedef void record_handler(void *context, struct source *source, const struct envelope *envelope);

struct merger *merger_new(struct timeline *timeline, record_handler *handler, void *context);
void merger_free(struct merger *merger);

/* A time from which operations may be missing. */
struct unswept {
    const struct source *bridge; /* NULL if there is no such time */
    uint64_t since_ns;
};

/* From now on, the process's other records wait for this bridge's. `adapter` is the one that it
 * relieves, or NULL. */
void merger_follow(struct merger *merger, uint32_t pid, const struct source *bridge,
                   const struct source *adapter, uint64_t time_ns);

/* Takes each record of the ring. All but the bridge's go to the handler, now or later. Gives what a
 * handover at this record has cut off. */
struct unswept merger_add(struct merger *merger, struct source *source,
                          const struct envelope *envelope);

/* Replays all that waits, and gives what a process that was killed, or that left by _exit() or
 * exec, may not have sent. Pid 0 is every process. */
struct unswept merger_end_process(struct merger *merger, uint32_t pid);

/* Before a source is freed: replays what depends on it. */
void merger_forget(struct merger *merger, const struct source *source);
