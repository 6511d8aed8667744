/* One version's numbering of operations and types, read from the library's own tables. */
#pragma once

#include "ggml/ggml.h"
#include "target/symbols.h"

#define MAX_VARIANTS 64

struct element_type {
    char *name; /* NULL for a number that is not in use */
    int64_t block_elements, block_bytes;
};

struct dialect {
    char *version; /* or NULL */
    char *ops[GGML_MAX_OPS], *unary_ops[MAX_VARIANTS], *glu_ops[MAX_VARIANTS];
    struct element_type types[GGML_MAX_TYPES];
    struct tt_ggml_dialect for_kernel;
};

/* Fails unless the library's accessors confirm the structs of ggml.h. */
struct dialect *dialect_learn(const struct elf_file *file, const struct symbols *symbols,
                              GError **error);
void dialect_free(struct dialect *dialect);

/* As ggml_op_desc() gives it: MUL_MAT, but SILU for a UNARY. "?" if unknown. */
const char *dialect_operation(const struct dialect *dialect, const struct ggml_tensor_head *head);

/* NULL if unknown. */
const struct element_type *dialect_type(const struct dialect *dialect, uint32_t type);
