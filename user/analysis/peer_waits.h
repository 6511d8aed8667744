/* How long each rank has waited for the others, as a running total. It needs no other rank's
 * events, so hosts can be compared afterwards: the straggler is the one that waits least. */
#pragma once

#include "event/event.h"

struct peer_wait {
    char *host;
    int64_t rank;
    uint64_t ns;
};

struct peer_waits {
    bool is_sampled; /* the time is that of samples that wait for a peer, not that of collectives */
    GPtrArray *all;  /* of struct peer_wait */
    GHashTable *by_rank;
};

void peer_waits_init(struct peer_waits *waits, bool is_sampled);
void peer_waits_clear(struct peer_waits *waits);

/* Takes any event. */
void peer_waits_add(struct peer_waits *waits, const struct event *event);
