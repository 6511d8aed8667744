/* The ATen operations that a library exports, as at::_ops::NAME::call. */
#pragma once

#include "runtimes/torch/signature.h"
#include "target/symbols.h"

struct operation {
    const struct symbol *function;
    char *name;     /* as torch.profiler gives it: "aten::add" */
    char *overload; /* "Tensor", or empty */
    bool decoded;   /* or else the signature is empty */
    struct signature signature;
    const struct flops_rule *flops_rule; /* or NULL */
};

struct operations {
    struct symbols *symbols;
    GArray *all;         /* of struct operation */
    GHashTable *by_name; /* "add_Tensor" */
    enum optional_abi optional_abi;
};

/* NULL if the file has none. */
struct operations *operations_find(const struct elf_file *file);
void operations_free(struct operations *operations);

static inline struct operation *operation_at(const struct operations *operations, unsigned index)
{
    return &g_array_index(operations->all, struct operation, index);
}

/* NULL for an operation of another namespace, or one that the library lacks. */
const struct operation *operation_named(const struct operations *operations, const char *name,
                                        const char *overload);
