/* Credits each block of memory to the row of the operation that allocated it, for --memory. */
#pragma once

#include "analysis/memory_pools.h"
#include "analysis/tally.h"

struct memory_owners *memory_owners_new(struct tally *tally);
void memory_owners_free(struct memory_owners *owners);

/* Takes an alloc or a free, and the pool that it belongs to. */
void memory_owners_add(struct memory_owners *owners, const struct event *event,
                       const struct pool *pool);

/* An operation has ended, and this is its row. */
void memory_owners_settle(struct memory_owners *owners, const struct event *operation,
                          struct row *row);

/* After a pause nothing is known to be live, since frees have passed unseen. */
void memory_owners_forget(struct memory_owners *owners);
