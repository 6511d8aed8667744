/* Turns the Halide adapter's records into events. */
#pragma once

#include "decode/runtime.h"
#include "decode/shortfall.h"
#include "runtimes/halide/pipelines.h"

/* A source's state. */
struct halide_file {
    struct symbols *runtime; /* the halide_* functions; none in a file of pipelines alone */
    struct pipelines *pipelines;
    struct shortfall unprobed;
    uint64_t loop_probe; /* records give a loop body's address relative to this */
};

void halide_decode(struct source *source, const struct envelope *envelope, const void *payload,
                   struct event *event);
void halide_receive_step(struct source *source, const struct envelope *envelope,
                         const void *payload, struct timeline *timeline);
