/* Types that the LiteRT adapter's BPF program shares with user/runtimes/litert. */
#pragma once

#include "common/shared.h"

enum litert_function { LITERT_RUN, LITERT_RUN_ASYNC, LITERT_INVOKE };

#define LITERT_MAX_BUFFERS 256 /* of inputs, and again of outputs */
#define LITERT_MAX_NAME 128

/* Offsets of members, learnt from a file's own code. Each is 0 if it could not be. */
struct tt_litert_layout {
    uint32_t buffer_memory, buffer_type, buffer_address; /* in LiteRtTensorBufferT */
    uint32_t model_signatures;                           /* in LiteRtCompiledModelT */
    uint32_t subgraph_inputs, subgraph_outputs, subgraph_name;
};

/* LiteRtTensorBufferType. An interpreter's tensor that a delegate holds counts as unknown. */
enum { LITERT_MEMORY_UNKNOWN, LITERT_MEMORY_HOST };

struct litert_tensor {
    uint32_t element; /* LiteRtElementType, which TfLiteType equals */
    uint32_t memory;
    int32_t rank; /* -1 if the tensor is absent or cannot be read */
    int32_t shape[TT_MAX_RANK];
};

/* The payload at entry, with the inputs, and at exit, with the outputs. `count` tensors follow,
 * then the name. The contents of the first tensor have slot 1. */
struct litert_call {
    uint64_t signature;
    uint32_t count, name_size;
    bool cut;
    bool unknown_layout;
    bool settled; /* the tensors hold what the call was given, or what it computed */
    uint8_t padding[5];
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
