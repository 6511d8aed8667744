/* The BPF programs, each loaded when its runtime is first found. Maps with the same name are one
 * map: that is how all programs share the ring, the control block and the span stacks. */
#pragma once

#include "runtimes/runtime.h"

/* Loads what the ring and the control block need, with tracing still off. */
struct programs *programs_new(const struct tt_filter *filter, uint32_t ring_bytes, GError **error);
void programs_free(struct programs *programs);

/* NULL on failure. The object has one program. */
struct bpf_object *programs_load(struct programs *programs, const struct runtime *runtime,
                                 GError **error);

/* Starts to load it on another thread. */
void programs_preload(struct programs *programs, const struct runtime *runtime);

int programs_map_fd(struct programs *programs, const char *name);
struct tt_control *programs_control(const struct programs *programs);
