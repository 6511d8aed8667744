/* Finds where a file runs LiteRT's operators and XNNPACK's, and learns their names. It needs no
 * symbols, which libLiteRt lacks. */
#pragma once

#include "arch/virtual_call.h"
#include "runtimes/litert/xnnpack.h"

struct litert_operators {
    uint64_t loop;    /* Subgraph::InvokeImpl() */
    GArray *calls;    /* its struct inner_call of operators; empty unless they can be decoded */
    GPtrArray *types; /* the names of the built-in operators, by code */

    /* Where that function keeps the address of the running operator's registration, and perhaps
     * that of the context. */
    bool has_registration;
    struct local registration, context;

    bool has_xnnpack;
    struct xnnpack *xnnpack; /* NULL unless it can be decoded */
    struct tt_litert_operators for_kernel;
};

struct litert_operators *litert_operators_learn(const struct elf_file *file);
void litert_operators_free(void *operators);

/* NULL for an unknown code. */
const char *litert_builtin_name(const struct litert_operators *operators, uint32_t code);
