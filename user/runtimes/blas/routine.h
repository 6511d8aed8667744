/* What a routine's symbol says about it: its types, and where it takes each argument. */
#pragma once

#include "blas/blas.h"

#include <glib.h>

enum blas_interface { INTERFACE_FORTRAN, INTERFACE_CBLAS, INTERFACE_DNNL };

struct precision {
    const char *spelling;
    uint8_t dtypes[3], sizes[3]; /* of A, B and C */
};

struct routine {
    char name[48]; /* without a build's prefix and suffix: cblas_dgemm, dgemm, dnnl_sgemm */
    enum blas_interface interface;
    const struct precision *precision;
    bool is_gemv;
    struct tt_blas_signature signature;
};

/* Every symbol that routine_parse() accepts starts with one of these. */
extern const char *const routine_prefixes[];

/* False for any other symbol. `wide` says that the library's integers have 64 bits, even where the
 * name does not. */
bool routine_parse(struct routine *routine, const char *symbol, bool wide);

static inline bool routine_takes(const struct routine *routine, enum blas_field field)
{
    return routine->signature.arguments[field].passing != BLAS_ABSENT;
}

static inline bool routine_is_complex(const struct routine *routine)
{
    return routine->precision->dtypes[0] == TT_C64 || routine->precision->dtypes[0] == TT_C128;
}
