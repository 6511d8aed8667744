/* One build of oneDNN: its version, and the offsets learnt by evaluating its accessors. */
#pragma once

#include "arch/evaluator.h"
#include "onednn/onednn.h"
#include "target/symbols.h"

/* dnnl_query_t, the same in 2.x and 3.x. The parameters exist from 3.0. */
enum query {
    QUERY_KIND = 2,
    QUERY_MEMORY_CONSUMPTION = 6,
    QUERY_IMPLEMENTATION = 8,
    QUERY_PROPAGATION = 11,
    QUERY_STRIDES = 14,
    QUERY_DILATIONS,
    QUERY_PADDING,
    QUERY_EPSILON = 18,
    QUERY_FLAGS,
    QUERY_ALGORITHM,
    QUERY_ALPHA,
    QUERY_BETA,
    QUERY_AXIS,
    QUERY_LOCAL_SIZE,
    QUERY_P = 26,
    QUERY_KERNEL = 31,
    QUERY_GROUP_SIZE,
    QUERY_OPERATION = 65, /* 2.x only */
    QUERY_SRC = 129,
    QUERY_DIFF_SRC,
    QUERY_WEIGHTS,
    QUERY_DIFF_WEIGHTS,
    QUERY_DST,
    QUERY_DIFF_DST,
    QUERY_WORKSPACE,
    QUERY_RANK = 256,
    QUERY_DIMS,
    QUERY_DATA_TYPE,
};

/* The enums that the library can spell. */
enum naming {
    NAME_KIND,
    NAME_DATA_TYPE,
    NAME_FORMAT_KIND,
    NAME_PROPAGATION,
    NAME_ALGORITHM,
    NAME_STATUS,
    NAME_SCRATCHPAD,
    NAME_FPMATH,
    NAME_ACCUMULATION,
    NAME_QUANTIZATION,
};

/* An address that no real object has, for the descriptor that evaluations are given. */
#define FAKE_DESCRIPTOR UINT64_C(0x7fff500000000000)

#define ONEDNN_COMPONENTS (PRIMITIVE_COMPONENTS | TT_GRAPH | TT_UKERNEL)

struct library {
    const struct elf_file *file;
    struct evaluator *evaluator;
    struct symbols *symbols;
    GHashTable *names;
    struct {
        int32_t major, minor, patch;
    } version;
    struct tt_onednn_layout layout;
    uint64_t descriptor_vtable;
    uint64_t look_ups[2];     /* the two create_primitive_iface methods; 0 if not found */
    uint64_t get_verbose;     /* 0 until messages are planned */
    uint32_t impl_attributes; /* 0 if unknown */
    uint32_t md_extra;
    struct quantization *quantization;              /* or NULL */
    uint32_t md_slots[QUERY_WORKSPACE - QUERY_SRC]; /* of src_md() and the like; 0 if unknown */
};

/* NULL with no error if the file does not hold oneDNN. */
struct library *library_learn(const struct elf_file *file, GError **error);
void library_free(struct library *library);

/* The address of a dnnl_ function, or 0. */
uint64_t library_function(const struct library *library, const char *name);

/* "?" if it cannot be had. The text lasts as long as the library. */
const char *library_name(struct library *library, enum naming naming, uint32_t value);

/* A data type, as events spell it. */
const char *library_dtype(struct library *library, uint32_t data_type);

/* The component of a kind of primitive, which may be spelt as in 2.x: pooling_v2, logsoftmax. */
uint64_t component_of_kind(const char *kind);
