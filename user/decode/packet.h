/* Turns the packets of tensortrace.h into events. A packet comes from the target's memory, so any
 * byte of it may be wrong. */
#pragma once

#include "decode/timeline.h"

/* Replays the thread's records from other sources up to a time, so that they fall among a
 * batch's. */
struct interleaving {
    void (*catch_up)(struct interleaving *interleaving, uint64_t time_ns);
};

/* `others` may be NULL. */
void packet_receive(const struct envelope *envelope, const void *packet, struct timeline *timeline,
                    struct interleaving *others);
