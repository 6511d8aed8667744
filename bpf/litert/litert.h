/* Types that the LiteRT adapter's BPF program shares with user/runtimes/litert. */
#pragma once

#include "common/shared.h"

enum litert_function {
    LITERT_RUN,
    LITERT_RUN_ASYNC,
    LITERT_INVOKE,
    LITERT_OPERATOR,
    LITERT_XNNPACK
};

#define LITERT_MAX_BUFFERS 256 /* of inputs, and again of outputs */
#define LITERT_MAX_NAME 256
#define LITERT_MAX_CODES 512
#define XNNPACK_MAX_TYPES 256

/* TfLiteNode, and the start of TfLiteRegistration, from LiteRT's public C headers. A subgraph keeps
 * them side by side. */
struct tflite_node {
    uint64_t inputs, outputs;
    uint64_t unused[6];
    uint64_t delegate, has_side_effects;
};

struct tflite_registration {
    uint64_t init, free, prepare, invoke, profiling_string;
    uint32_t code;
    uint64_t custom_name, version, external;
};

/* TfLiteTensor, likewise. */
struct tflite_tensor {
    uint32_t element;
    uint64_t data, dims, quantization_parameters;
    uint32_t allocation_type;
    uint64_t bytes, allocation, name, delegate;
    int32_t buffer_handle;
    bool data_is_stale;
    uint64_t rest[4];
};

/* How a tflite::Subgraph begins. Its TfLiteContext repeats the vector and points back at it. */
struct subgraph_head {
    uint64_t vtable;
    uint64_t tensors, tensors_end;
    uint64_t capacity, state;
    struct {
        uint64_t tensor_count, get_execution_plan, tensors, subgraph;
    } context;
};

static inline bool is_subgraph(const struct subgraph_head *head, uint64_t address)
{
    return head->context.subgraph == address && head->context.tensors == head->tensors &&
           head->tensors_end - head->tensors ==
               head->context.tensor_count * sizeof(struct tflite_tensor);
}

/* Offsets of members, learnt from a file's own code. Each is 0 if it could not be. */
struct tt_litert_layout {
    uint32_t buffer_memory, buffer_type, buffer_address; /* in LiteRtTensorBufferT */
    uint32_t model_signatures;                           /* in LiteRtCompiledModelT */
    uint32_t subgraph_inputs, subgraph_outputs, subgraph_name;
};

/* The offsets are those of fields in an XNNPACK operator. */
struct xnnpack_layout {
    uint64_t type_at;
    struct xnnpack_type {
        uint64_t components;
        uint64_t variant_at; /* 0 if the type has no variants */
    } types[XNNPACK_MAX_TYPES];
};

struct tt_litert_operators {
    uint64_t components[LITERT_MAX_CODES]; /* 0 for an unknown code */
    struct xnnpack_layout xnnpack;
};

struct tt_litert_file {
    struct tt_litert_layout layout;
    struct tt_litert_operators operators;
};

/* LiteRtTensorBufferType. An interpreter's tensor that a delegate holds counts as unknown. */
enum { LITERT_MEMORY_UNKNOWN, LITERT_MEMORY_HOST };

struct litert_tensor {
    uint32_t element; /* LiteRtElementType, which TfLiteType equals */
    uint32_t memory;
    int32_t rank;        /* -1 if the tensor is absent or cannot be read */
    uint32_t is_omitted; /* an operator's optional input, or a weight that a delegate took over */
    int32_t shape[TT_MAX_RANK];
};

/* The payload at entry, with the inputs, and at exit, with the outputs. `count` tensors follow,
 * then the name, then an operator's custom type. The contents of the first tensor have slot 1. */
struct litert_call {
    uint64_t index;         /* of a run's signature, or of an XNNPACK operator's node */
    uint32_t code, variant; /* an operator's type */
    uint32_t count, name_size, type_size;
    bool cut;
    bool unknown_layout;
    bool settled; /* the tensors hold what the call was given, or what it computed */
    uint8_t padding[1];
};

static inline enum tt_dtype litert_dtype(uint32_t element)
{
    static const uint8_t dtypes[] = {
        [1] = TT_F32,      [2] = TT_I32,     [3] = TT_U8,   [4] = TT_I64,  [6] = TT_BOOL,
        [7] = TT_I16,      [8] = TT_C64,     [9] = TT_I8,   [10] = TT_F16, [11] = TT_F64,
        [12] = TT_C128,    [13] = TT_U64,    [16] = TT_U32, [17] = TT_U16, [19] = TT_BF16,
        [22] = TT_F8_E4M3, [23] = TT_F8_E5M2};

    return element < sizeof dtypes ? dtypes[element] : TT_DTYPE_UNKNOWN;
}
