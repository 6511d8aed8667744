/* A copy of a primitive's implementation object, as BPF took it. It is read by evaluating the
 * library's own query functions on it. */
#pragma once

#include "runtimes/onednn/memory_desc.h"

#define MAX_SPATIAL 3

struct snapshot {
    struct library *library;
    const char *kind;
    uint64_t load_address;
    uint64_t impl, post_ops;                 /* addresses in the target */
    const char *impl_bytes, *post_ops_bytes; /* and what was there */
    size_t impl_size, post_ops_size;
    const uint8_t *node_counts; /* of the two maps, whose nodes follow the post-ops */
    size_t nodes_size;
    size_t consulted; /* how much of the impl the answers so far depend on */
    bool failed;      /* some answer could not be had, and was given as 0 */
};

/* The copy of these bytes of the target; NULL unless all of them were copied. */
const void *snapshot_at(struct snapshot *snapshot, uint64_t address, size_t size);

/* Evaluates a dnnl_ function. False if that is not possible. */
bool snapshot_call(struct snapshot *snapshot, const char *function, struct evaluation *call);

/* "cpu", "gpu", or NULL. */
const char *snapshot_engine(struct snapshot *snapshot);

/* The C++ class of the implementation, such as jit_avx2_convolution_fwd_t; or NULL. */
char *snapshot_class(struct snapshot *snapshot);

/* NULL where the name is not constant. */
char *snapshot_implementation(struct snapshot *snapshot);

/* "undef" for a primitive that has no direction. */
const char *snapshot_propagation(struct snapshot *snapshot);

struct md snapshot_md_at(struct snapshot *snapshot, uint64_t address);
struct md snapshot_md(struct snapshot *snapshot, enum query query, int index);

/* Parameters of the operation, by their 3.x query. */
int64_t snapshot_integer(struct snapshot *snapshot, enum query query);
float snapshot_real(struct snapshot *snapshot, enum query query);
void snapshot_spatial(struct snapshot *snapshot, enum query query, int64_t values[MAX_SPATIAL]);

static inline float real_from_bits(uint32_t bits)
{
    const union {
        uint32_t bits;
        float real;
    } both = {bits};

    return both.real;
}
