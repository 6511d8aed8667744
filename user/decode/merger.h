/* Puts the batches of a runtime's bridge in order with the other records of its process.
 *
 * An adapter's record reaches the ring at once, but the bridge's span around it comes only with the
 * next batch. So the record waits here for its thread's batch, and is replayed among that batch's
 * records in time order. Every 20 ms the bridge makes a sweep: it sends the batches of all threads,
 * then a marker, which releases every earlier record.
 *
 * The first sweep is also where a bridge takes over from the adapter: the adapter gives the
 * operations that ended before it, and the bridge those that begin after it. */
#pragma once

#include "decode/runtime.h"

typedef void record_handler(void *context, struct source *source, const struct envelope *envelope);

struct merger *merger_new(struct timeline *timeline, record_handler *handler, void *context);
void merger_free(struct merger *merger);

/* The time from which a bridge's operations may be missing, to be reported as a gap. */
struct unsent {
    const struct source *bridge; /* NULL if there is no such time */
    uint64_t since_ns;
};

/* From now on, the process's other records wait for this bridge's. `adapter` is the one that the
 * bridge replaces, or NULL. */
void merger_follow(struct merger *merger, uint32_t pid, const struct source *bridge,
                   const struct source *adapter, uint64_t time_ns);

/* Takes each record of the ring. All but the bridge's go to the handler, now or later. If the
 * bridge takes over at this record, returns the time from which operations were dropped. */
struct unsent merger_add(struct merger *merger, struct source *source,
                         const struct envelope *envelope);

/* Replays all waiting records. If the process was killed, or left by _exit() or exec, returns the
 * time from which its batches may not have been sent. Pid 0 is every process. */
struct unsent merger_end_process(struct merger *merger, uint32_t pid);

/* Call it before a source is freed: replays the waiting records that depend on it. */
void merger_forget(struct merger *merger, const struct source *source);
