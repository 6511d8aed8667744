/* The processes that have batched events and not said that they are exiting. If one is killed, or
 * leaves by _exit() or exec, its last batch never comes. */
#pragma once

#include "runtimes/runtime.h"

struct batchers *batchers_new(void);
void batchers_free(struct batchers *batchers);

/* Takes each RECORD_PACKET. */
void batchers_note(struct batchers *batchers, const struct source *source,
                   const struct envelope *envelope);

/* When the events of a batch that was never sent would have ended. */
struct last_batch {
    const struct source *source; /* NULL if there can be none */
    uint64_t since_ns, until_ns;
};

struct last_batch batchers_end_process(struct batchers *batchers, uint32_t pid, uint64_t time_ns);

/* Before a source is freed. */
void batchers_forget(struct batchers *batchers, const struct source *source);
