/* Types that the ggml adapter's BPF program shares with user/runtimes/ggml. */
#pragma once

#include "common/shared.h"

enum ggml_function {
    GGML_ANNOUNCE, /* tells which libggml-base the thread is using, and nothing else */
    GGML_SCHEDULE, /* a whole graph, which the scheduler splits among back ends */
    GGML_CPU_GRAPH,
    GGML_NODE,
    GGML_FUSED_NODE, /* RMS_NORM and the MUL after it */
    GGML_SPLIT,      /* and up: plus the GQuark of the back end's name */
};

#define GGML_MAX_DIMS 4
#define GGML_MAX_SOURCES 10
#define GGML_MAX_OPS 256
#define GGML_MAX_TYPES 256
#define GGML_MAX_NODES (1 << 20)
#define GGML_FLAG_COMPUTE 16

/* ggml's own structs. The loader checks them against a library's accessors before any use. */
struct ggml_tensor_head {
    uint32_t type;
    uint64_t buffer;
    int64_t ne[GGML_MAX_DIMS]; /* from the innermost dimension */
    uint64_t nb[GGML_MAX_DIMS];
    uint32_t op;
    uint32_t variant; /* the first parameter: for UNARY and GLU, which function */
};

struct ggml_tensor {
    struct ggml_tensor_head head;
    int32_t parameters[15];
    uint32_t flags;
    uint64_t sources[GGML_MAX_SOURCES];
    uint64_t view_source, view_offset, data;
    char name[64];
};

struct ggml_graph {
    int32_t size, node_count, leaf_count;
    uint64_t nodes;
};

/* What BPF needs to know about one library's operations and types, whose numbers differ between
 * versions. */
struct tt_ggml_numbering {
    uint64_t components[GGML_MAX_OPS];
    uint8_t element_sizes[GGML_MAX_TYPES]; /* 0 for a quantised type */
    uint32_t required_flags;               /* a node without these is not computed */
};

/* Describes one tensor. A node's payload has one of these for each input, then one for the node
 * fused into it, if any, then one for the node itself. A split's nodes are point records with the
 * split's function. The payload of a graph or split is just its node count, in 4 bytes. */
struct ggml_tensor_info {
    struct ggml_tensor_head head;
    char name[64];
    uint32_t slot; /* of an input's contents, or 0; the output's is the result of the close */
};

static inline uint64_t ggml_components(const struct tt_ggml_numbering *numbering, uint64_t op)
{
    return op < GGML_MAX_OPS ? numbering->components[op] : TT_OTHER;
}
