/* Totals of allocations, in one pool for each process, runtime and engine. Live bytes count only
 * the blocks that were allocated during the trace. */
#pragma once

#include "event/event.h"

#define MAX_POOLS 1024

struct pool {
    const char *host, *runtime, *engine;
    uint32_t pid;
    uint64_t allocations, allocated_bytes;
    uint64_t live_bytes, peak_bytes;
};

struct pools {
    GPtrArray *all; /* in order of appearance */
    GHashTable *by_key;
    bool overflowed; /* some pools are left out */
};

void pools_init(struct pools *pools);
void pools_clear(struct pools *pools);

bool is_alloc_or_free(const struct event *event);

/* Takes such an event, and gives its pool. NULL if it failed, or there are too many pools. */
const struct pool *pools_add(struct pools *pools, const struct event *event);

void pools_remove(struct pools *pools, uint32_t pid);
