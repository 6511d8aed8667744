/* Types that the ONNX Runtime adapter's BPF program shares with user/runtimes/onnxruntime. */
#pragma once

#include "common/abseil.h"
#include "common/node_types.h"

enum ort_function { ORT_RUN, ORT_NODE };

#define ORT_MAX_TENSORS 48 /* inputs, and as many outputs */
#define ORT_MAX_COPY 256   /* bytes of a context or a tensor, which are each copied whole */

/* OrtValue. The loader checks this and the next against a library's accessors before any use. */
struct ort_value {
    uint64_t object, owner;
    uint64_t type;
};

/* A local variable of the function that computes a node. */
struct ort_local {
    int32_t offset;
    uint32_t is_from_frame_pointer;
};

/* The offsets of fields in one library's objects. A pair has a node's inputs first, then its
 * outputs. */
struct ort_layout {
    struct {
        uint32_t size; /* up to the end of these fields */
        uint32_t kernel, frame;
        uint32_t first_index[2]; /* an int32_t: the node's place among the frame's `indices` */
    } context;
    uint32_t kernel_info, info_node;
    struct {
        uint32_t name, type;
        uint32_t arguments[2]; /* vectors of pointers */
    } node;
    struct {
        uint32_t index_table, values;
    } frame;
    uint32_t indices; /* in the index table: int32_t, into the frame's values, or -1 */
    uint32_t type_kind, tensor_kind; /* a field of a value's type, and what it holds for a tensor */
    struct {
        uint32_t size;
        uint32_t data[2]; /* the sum of these is its address */
        uint32_t rank, dimensions, element_type;
        uint32_t device; /* a byte, which is 0 for the host */
    } tensor;
    uint32_t element_code; /* in an element type: its number in ONNX */
};

struct tt_ort_library {
    struct ort_layout layout;
    struct ort_local context, status;
    uint64_t context_vtable; /* in the file */
    struct node_families families;
};

/* Here `code` is a number of ONNX's TensorProto.DataType, or this for a sequence, a map or a sparse
 * tensor. */
#define ORT_NO_TENSOR 0

struct ort_tensor {
    int64_t shape[TT_MAX_RANK];
    uint8_t rank; /* above TT_MAX_RANK, there is no shape */
    uint8_t code;
    uint8_t is_on_device;
    uint32_t slot;
};

/* The payload of every record: inputs in an open one and outputs in a close, as far as they are
 * used. A node's open record has a struct ort_node before it. */
struct ort_tensors {
    uint64_t is_cut; /* there are more */
    struct ort_tensor items[ORT_MAX_TENSORS];
};

struct ort_node {
    union node_type type;
    char name[TT_MAX_NAME];
    uint8_t is_cut;
    uint64_t has_implicit_inputs; /* values that its subgraphs take from the graph around them */
};

static inline enum tt_dtype ort_dtype(uint8_t code)
{
    static const uint8_t dtypes[256] = {
        [1] = TT_F32,      [2] = TT_U8,      [3] = TT_I8,   [4] = TT_U16,   [5] = TT_I16,
        [6] = TT_I32,      [7] = TT_I64,     [9] = TT_BOOL, [10] = TT_F16,  [11] = TT_F64,
        [12] = TT_U32,     [13] = TT_U64,    [14] = TT_C64, [15] = TT_C128, [16] = TT_BF16,
        [17] = TT_F8_E4M3, [19] = TT_F8_E5M2};

    return dtypes[code];
}
