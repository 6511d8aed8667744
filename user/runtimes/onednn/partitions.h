/* oneDNN's graph API: the compiling and the executing of partitions. */
#pragma once

#include "decode/plan.h"
#include "event/event.h"
#include "runtimes/onednn/library.h"

#define MAX_PARTITION_KINDS 64
#define MAX_KIND_NAME 48

/* What only the decoder needs, which is learnt at the first partition. Starts as zeros. */
struct partitions {
    bool is_learnt;
    int id, kind; /* offsets in a partition and in its impl; -1 if unknown */
    uint64_t name_kind;
    char kinds[MAX_PARTITION_KINDS][MAX_KIND_NAME];
};

void partitions_plan(struct library *library, const struct tt_filter *filter, struct plan *plan);

void partition_decode(struct partitions *partitions, struct library *library,
                      const struct envelope *envelope, struct event *event);
