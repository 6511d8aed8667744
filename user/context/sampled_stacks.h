/* Turns the Python frames of samples into contexts. A sample has only addresses, so new code
 * objects are read from the running process. One that has been freed since is left out. */
#pragma once

#include "context/objects.h"
#include "event/context.h"
#include "tracer/samples.h"

struct sampled_stacks *sampled_stacks_new(void);
void sampled_stacks_free(struct sampled_stacks *stacks);

/* `epoch` tells this process's addresses from any other's. The result is valid until the next call,
 * and may be NULL. */
struct context *sampled_stacks_find(struct sampled_stacks *stacks, struct process_memory *process,
                                    uint64_t epoch, const struct envelope *envelope,
                                    const struct sampled_frame *frames, unsigned count);
