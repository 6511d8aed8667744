/* Types that the oneDNN adapter's BPF program shares with user/runtimes/onednn. */
#pragma once

#include "common/shared.h"

enum onednn_function {
    ONEDNN_EXECUTE,
    ONEDNN_CREATE,
    ONEDNN_LOOK_UP,     /* create_primitive_iface, inside a create: it knows the cache state */
    ONEDNN_MESSAGE,     /* get_verbose, which is asked before each message */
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
    uint32_t has_info;
    uint32_t message_flags; /* the verbose flags of the selected messages */
    uint32_t component_bits[ONEDNN_MAX_KINDS];
    uint8_t descriptor_bit[ONEDNN_MAX_DESCRIPTORS];
};

#define ONEDNN_MAX_INFO 8192
#define ONEDNN_MAX_ARGS 32
#define ONEDNN_MD_HEAD 112  /* rank, dims and data type */
#define ONEDNN_MD_WHOLE 672 /* up to the last field that a verbose line shows */
#define ONEDNN_IMPL_BYTES (20 << 10)
#define ONEDNN_MAX_POST_OPS (16 << 10)

/* DNNL_ARG_ numbers. */
enum {
    ARG_SRC = 1,
    ARG_DST = 17,
    ARG_WEIGHTS = 33,
    ARG_BIAS = 41,
    ARG_DIFF = 128, /* added to the four above */
};

/* The first `md_size` bytes of its memory descriptor follow. */
struct onednn_argument {
    int32_t number;
    uint32_t md_size;
};

/* The payload of a record. After it come the arguments, and then either the info string or copies
 * of the impl and post-ops. */
struct onednn_primitive {
    uint64_t probe_address; /* reveals where the library is loaded */
    uint64_t impl, post_ops;
    uint32_t kind;
    uint32_t cache_state; /* oneDNN's own number plus 1; 0 if unknown */
    uint32_t arguments_size, info_size, impl_size, post_ops_size;
    uint32_t cut;
};

/* The copy of an impl starts here, so that no slice of it straddles the end of a mapping. */
#define ONEDNN_IMPL_COPY_START(impl) ((impl) & ~UINT64_C(1023))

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
