/* The memory arguments of an execution. */
#pragma once

#include "event/event.h"
#include "runtimes/onednn/memory_desc.h"

struct arguments {
    unsigned count;
    bool whole; /* the descriptors of the four operands have their layouts too */
    struct argument {
        int number;
        uint32_t slot; /* of its elements, or 0 */
        struct md md;
    } each[ONEDNN_MAX_ARGS];
};

void arguments_read(const struct library *library, const struct onednn_primitive *primitive,
                    const char *bytes, struct arguments *arguments);

/* A descriptor of rank 0 if there is no such argument. */
const struct md *arguments_get(const struct arguments *arguments, int number);

/* Adds the tensors, and their FLOPs and bytes. */
void arguments_describe(struct library *library, const struct arguments *arguments,
                        struct event *event);

/* At the end of an execution: gives the outputs the slots of their elements. */
void arguments_claim_outputs(const struct arguments *arguments, struct event *event);
