/* oneDNN's ukernel API: small matrix products, and the packing of their weights. */
#pragma once

#include "decode/plan.h"
#include "event/event.h"
#include "runtimes/onednn/library.h"

#define UKERNEL_FIELDS 16

/* Offsets in the two kinds of objects, learnt at the first of each. Starts as zeros. */
struct ukernels {
    struct ukernel_layout {
        bool is_tried, is_learnt;
        int at[UKERNEL_FIELDS];
    } brgemm, transform;
};

void ukernels_plan(struct library *library, const struct tt_filter *filter, struct plan *plan);

/* `object` has ONEDNN_UKERNEL_BYTES. */
void ukernel_decode(struct ukernels *ukernels, struct library *library, uint16_t function,
                    const uint8_t *object, struct event *event);
