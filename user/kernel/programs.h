/* The BPF programs, each loaded when its runtime is first found. Maps with the same name are one
 * map: that is how all programs share the ring, the control block and the span stacks. */
#pragma once

#include "base/error.h"
#include "common/shared.h"

/* An object file that bpftool embedded. */
struct program {
    const char *name;
    const void *(*bytecode)(size_t *size);
};

/* Loads `first`, which must have the ring and the control block, with tracing still off. Call
 * features_require() before. */
struct programs *programs_new(const struct program *first, const struct tt_filter *filter,
                              uint32_t ring_bytes, GError **error);
void programs_free(struct programs *programs);

/* NULL on failure. */
struct bpf_object *programs_load(struct programs *programs, const struct program *program,
                                 GError **error);

/* Starts to load it on another thread. */
void programs_preload(struct programs *programs, const struct program *program);

int programs_map_fd(struct programs *programs, const char *name);

/* Maps the one value of an array, of at most a page, into memory. NULL on failure. */
void *programs_map_value(struct programs *programs, const char *name, GError **error);

struct tt_control *programs_control(const struct programs *programs);
