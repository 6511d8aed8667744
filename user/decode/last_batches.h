/* Tracks the processes that send events in batches, and have not said that they are exiting. If one
 * is killed, or leaves by _exit() or exec, its last batch never comes, and that needs a gap. */
#pragma once

#include "decode/runtime.h"

struct last_batches *last_batches_new(void);
void last_batches_free(struct last_batches *last_batches);

/* Takes each RECORD_PACKET. */
void last_batches_note(struct last_batches *last_batches, const struct source *source,
                       const struct envelope *envelope);

/* The time in which the events of a batch that was never sent could have ended. */
struct last_batch {
    const struct source *source; /* NULL if there can be none */
    uint64_t since_ns, until_ns;
};

struct last_batch last_batches_end_process(struct last_batches *last_batches, uint32_t pid,
                                           uint64_t time_ns);

/* Call it before a source is freed. */
void last_batches_forget(struct last_batches *last_batches, const struct source *source);
