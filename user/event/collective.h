/* A collective, send or receive is an exec of component collective. keys.h lists its attributes.
 *
 * One that completes apart from its call is decoded as two moments with the same WORK_KEY: its
 * submission, and an event of KIND_COMPLETION. stages/collectives.c makes one span of them, which
 * lies inside no other. */
#pragma once

#include "base/cache.h"
#include "event/event.h"

/* Whether it lasted until it was complete. A call that only queues work for a device does not. */
static inline bool is_whole_collective(const struct event *event)
{
    return event->kind == TT_KIND_EXEC && event->components & TT_COLLECTIVE &&
           event_attribute(event, OVERLAPPED_KEY);
}

/* The time for which it may have held its thread up. A thread that went on to submit another, as
 * DDP does with its buckets, was not waiting for this one. */
static inline uint64_t collective_exposed_ns(const struct event *event)
{
    return is_whole_collective(event) && !event_amount(event, OVERLAPPED_KEY) ? event->duration_ns
                                                                              : 0;
}

/* The same in all members of its group. A group may have no name. */
static inline uint64_t collective_group_key(const struct event *event)
{
    return cache_key(g_str_hash(event_text(event, GROUP_KEY) ?: ""),
                     event_amount(event, GROUP_SIZE_KEY));
}
