/* Types that the oneDNN adapter's BPF program shares with user/runtimes/onednn. */
#pragma once

#include "common/shared.h"

enum onednn_function {
    ONEDNN_EXECUTE,
    ONEDNN_CREATE,
    ONEDNN_LOOK_UP, /* create_primitive_iface, inside a create: it knows the cache state */
    ONEDNN_MESSAGE, /* get_verbose, which is asked before each message */
    ONEDNN_COMPILE, /* from here on, the graph API */
    ONEDNN_PARTITION,
    ONEDNN_PARTITION_V2,
    ONEDNN_BRGEMM, /* and the ukernel API */
    ONEDNN_BRGEMM_POST_OPS,
    ONEDNN_TRANSFORM,
    ONEDNN_DESCRIPTORS, /* and up: the functions that make primitive descriptors */
};

#define ONEDNN_MAX_KINDS 32
#define ONEDNN_MAX_DESCRIPTORS 96
#define ONEDNN_UNIMPLEMENTED 3

/* Offsets learnt from one library. A primitive points to a descriptor, which points to its
 * implementation, "impl". */
struct tt_onednn_layout {
    uint32_t primitive_desc, desc_impl, impl_kind;
    uint32_t impl_post_ops; /* a std::vector; 0 if unknown */
    uint32_t impl_info;     /* a std::string, which the BPF program finds; 0 until then */
    uint32_t memory_md;     /* 0 if unknown */
    uint32_t md_rank;
    uint32_t has_info;
    uint32_t message_flags; /* the verbose flags of the selected messages */
    uint32_t impl_maps[2];  /* the headers of the std::maps of scales and zero points, or 0 */
    uint32_t map_node_size;

    /* A memory object points to its storage, or to an array of pointers to several. */
    uint32_t memory_storage, has_many_storages, storage_data; /* 0 if unknown or not needed */
    uint64_t execute, host_storage_vtable;                    /* addresses in the file */

    /* A compiled partition holds its source, which points to an impl with the operations. */
    struct {
        uint32_t tensor_description, tensor_engine, tensor_data;
        uint32_t engine_impl, engine_kind; /* the kind is in the engine itself if it has no impl */
        uint32_t compiled_source, partition_impl, impl_operations, operation_name;
    } graph;

    uint32_t component_bits[ONEDNN_MAX_KINDS];
    uint8_t descriptor_bit[ONEDNN_MAX_DESCRIPTORS];
};

#define ONEDNN_MAX_INFO 8192
#define ONEDNN_MAX_ARGS 32
#define ONEDNN_MD_HEAD 112  /* rank, dims and data type */
#define ONEDNN_MD_WHOLE 672 /* up to the last field that a verbose line shows */
#define ONEDNN_IMPL_BYTES (20 << 10)
#define ONEDNN_MAX_POST_OPS (16 << 10)
#define ONEDNN_MAX_NODES 8 /* of both maps together */
#define ONEDNN_MAX_NODE_BYTES 256

/* Offsets in a memory descriptor. */
#define MD_DIMS 8
#define MD_DATA_TYPE 104
#define MD_PADDED_DIMS 112
#define MD_OFFSET 304
#define MD_FORMAT_KIND 312
#define MD_STRIDES 320
#define MD_BLOCK_COUNT 416
#define MD_BLOCK_SIZES 424
#define MD_BLOCK_DIMS 520

enum { FORMAT_ANY = 1, FORMAT_BLOCKED = 2 };

/* Offsets in the header and the nodes of libstdc++'s std::map. */
enum { MAP_ROOT = 8, MAP_SIZE = 32, NODE_CHILDREN = 16, NODE_KEY_OFFSET = 32 };

/* DNNL_ARG_ numbers. */
enum {
    ARG_SRC = 1,
    ARG_DST = 17,
    ARG_WEIGHTS = 33,
    ARG_BIAS = 41,
    ARG_DIFF = 128, /* added to the four above */
    ARG_MEAN = 49,
    ARG_VARIANCE,
    ARG_WORKSPACE = 64,
    ARG_SCRATCHPAD = 80,
    ARG_DIFF_SHIFT = 256,
};

static inline bool onednn_is_output(int number, bool backward, bool computes_statistics)
{
    const int plain = number - (backward ? ARG_DIFF : 0);
    const bool is_destination = plain >= ARG_DST && plain < ARG_WEIGHTS;

    if (backward)
        return number > ARG_DIFF && number <= ARG_DIFF_SHIFT && !is_destination;
    return is_destination || number == ARG_WORKSPACE ||
           (computes_statistics && (number == ARG_MEAN || number == ARG_VARIANCE));
}

/* What was sent of a tensor's elements. Those of a blocked layout are only scanned. */
enum onednn_offer { OFFER_NOTHING, OFFER_SCAN, OFFER_ALL };

/* The first `md_size` bytes of its memory descriptor follow. */
struct onednn_argument {
    int32_t number;
    uint16_t md_size;
    uint8_t offer, slot;
};

/* The payload of a record. After it come the arguments, and then either the info string or copies
 * of the impl, the post-ops and the maps' nodes. The close of an execution has only arguments. */
struct onednn_primitive {
    uint64_t probe_address; /* reveals where the library is loaded */
    uint64_t impl, post_ops;
    uint32_t kind;
    uint32_t cache_state; /* oneDNN's own number plus 1; 0 if unknown */
    uint32_t arguments_size, info_size, impl_size, post_ops_size;
    uint8_t node_counts[2];
    uint16_t cut;
};

/* The copy of an impl starts here, so that no slice of it straddles the end of a mapping. */
#define ONEDNN_IMPL_COPY_START(impl) ((impl) & ~UINT64_C(1023))

/* dnnl_graph_logical_tensor_t, of the public header. */
struct logical_tensor {
    uint64_t id;
    int32_t rank;
    int64_t dims[TT_MAX_RANK];
    uint32_t data_type, property, layout_type;
    int64_t strides[TT_MAX_RANK]; /* or the id of an opaque layout */
};

enum { LAYOUT_ANY = 1, LAYOUT_STRIDED, LAYOUT_OPAQUE };
enum { ENGINE_CPU = 1, ENGINE_GPU };

#define ONEDNN_MAX_PORTS 26
#define ONEDNN_MAX_OUTPUTS 6
#define ONEDNN_MAX_OPERATIONS 16
#define ONEDNN_MAX_NAME 64

/* The payload of a partition, which ends after its inputs and outputs. */
struct onednn_partition {
    uint32_t offered; /* a bit for each input whose elements were sent, under its index plus 1 */
    uint32_t input_count, output_count, operation_count;
    uint32_t engine_kind, cut;
    uint8_t head[32], impl_head[64]; /* the first bytes of the partition, and of its impl */
    char names[ONEDNN_MAX_OPERATIONS][ONEDNN_MAX_NAME];
    struct logical_tensor tensors[ONEDNN_MAX_PORTS];
};

/* The payload of a ukernel is the start of its object. */
#define ONEDNN_UKERNEL_BYTES 128

#define ONEDNN_CALLER_REGISTERS 6
#define ONEDNN_CALLER_WORDS 96
#define ONEDNN_MAX_SUSPECTS 6

/* The payload of a message: the state of the function that would have printed it. */
struct onednn_message {
    uint64_t probe_address;
    uint64_t flag;
    uint64_t stack_pointer; /* at the return address, which is stack[0] */
    uint64_t registers[ONEDNN_CALLER_REGISTERS], stack[ONEDNN_CALLER_WORDS];

    /* Those words that seem to point to an impl, which may be the one that declines. */
    struct onednn_suspect {
        uint64_t address, vtable, kind;
    } suspects[ONEDNN_MAX_SUSPECTS];
};

/* A probe at an entry is within a page of its function's start, and files load at whole pages. */
static inline uint64_t onednn_load_address(uint64_t probe_address, uint64_t function)
{
    return (probe_address - function) & -UINT64_C(4096);
}

static inline uint64_t onednn_components(const struct tt_onednn_layout *layout, uint64_t kind)
{
    return TT_PRIMITIVE | (kind < ONEDNN_MAX_KINDS ? layout->component_bits[kind] : 0);
}

/* Frameworks try descriptors to see what is supported, so "unimplemented" is no error there. */
static inline uint32_t onednn_failure_kind(uint32_t function, uint32_t status)
{
    return function >= ONEDNN_DESCRIPTORS && status == ONEDNN_UNIMPLEMENTED ? TT_KIND_DISPATCH
                                                                            : TT_KIND_ERROR;
}
