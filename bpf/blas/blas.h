/* Types that the BLAS adapter's BPF program shares with user/runtimes/blas. */
#pragma once

#include "common/shared.h"

#define BLAS_COMPONENTS (TT_GEMM_API | TT_MATMUL)
#define BLAS_MAX_GROUPS 16

/* For gemv, B is the vector x and C is y; their increments stand in for LDB and LDC. */
enum blas_field {
    BLAS_LAYOUT,
    BLAS_TRANSA,
    BLAS_TRANSB,
    BLAS_M,
    BLAS_N,
    BLAS_K,
    BLAS_LDA,
    BLAS_LDB,
    BLAS_LDC,
    BLAS_STRIDE_A,
    BLAS_STRIDE_B,
    BLAS_STRIDE_C,
    BLAS_BATCH,
    BLAS_GROUPS,
    BLAS_FIELD_COUNT
};

enum blas_passing { BLAS_ABSENT, BLAS_BY_VALUE, BLAS_BY_REFERENCE, BLAS_PER_GROUP };

struct blas_argument {
    uint8_t passing;
    uint8_t position; /* among the integer and pointer arguments */
    uint8_t size;
};

struct tt_blas_signature {
    struct blas_argument arguments[BLAS_FIELD_COUNT];
    /* How far below its entry's stack pointer the function keeps alpha and beta; 0 if unknown. */
    uint32_t scalar_depths[2];
};

static inline uint32_t blas_signature_key(uint32_t source, uint32_t function)
{
    return source << 16 | function;
}

/* An open record has one of these for each group. A close has alpha and beta, where known. */
struct blas_problem {
    int64_t fields[BLAS_FIELD_COUNT];
};
