/* One version's numbering of operations and types, read from the library's own tables. */
#pragma once

#include "ggml/ggml.h"
#include "target/symbols.h"

#define MAX_VARIANTS 64

struct element_type {
    char *name; /* NULL for a number that is not in use */
    int64_t block_elements, block_bytes;
};

struct numbering {
    char *version; /* or NULL */
    char *ops[GGML_MAX_OPS], *unary_ops[MAX_VARIANTS], *glu_ops[MAX_VARIANTS];
    struct element_type types[GGML_MAX_TYPES];
    struct tt_ggml_numbering for_kernel;
};

/* Fails unless the library's accessors confirm the structs of ggml.h. */
struct numbering *numbering_learn(const struct elf_file *file, const struct symbols *symbols,
                                  GError **error);
void numbering_free(struct numbering *numbering);

/* As ggml_op_desc() gives it: MUL_MAT, but SILU for a UNARY. "?" if unknown. */
const char *numbering_operation(const struct numbering *numbering,
                                const struct ggml_tensor_head *head);

/* NULL if unknown. */
const struct element_type *numbering_type(const struct numbering *numbering, uint32_t type);
