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

/* The same, for programs that belong to no runtime. */
struct bpf_object *programs_load_named(struct programs *programs, const char *name,
                                       const void *(*get_bytecode)(size_t *size), GError **error);

/* Starts to load it on another thread. */
void programs_preload(struct programs *programs, const struct runtime *runtime);

int programs_map_fd(struct programs *programs, const char *name);

/* Maps the one value of an array, of at most a page, into memory. NULL on failure. */
void *programs_map_value(struct programs *programs, const char *name, GError **error);

struct tt_control *programs_control(const struct programs *programs);
