/* The copy of XNNPACK inside LiteRT: where it runs an operator, and what its profiler calls it. */
#pragma once

#include "arch/evaluator.h"
#include "arch/inner_calls.h"
#include "litert/litert.h"

#define XNNPACK_FAILURE "failed to invoke XNNPACK runtime"

struct xnnpack {
    uint64_t loop;          /* xnn_invoke_runtime() */
    struct inner_call call; /* its call of xnn_run_operator_with_index() */
    GHashTable *names;

    /* The callee keeps a pointer this far into the operator, at this distance below the loop's
     * stack pointer; or the distance is 0. */
    uint32_t kept_offset, kept_below;
};

/* `failure` is the instruction that uses XNNPACK_FAILURE. NULL if anything cannot be found. */
struct xnnpack *xnnpack_learn(const struct elf_file *file, struct evaluator *evaluator,
                              uint64_t failure, struct xnnpack_layout *layout);
void xnnpack_free(struct xnnpack *xnnpack);

/* NULL for an unknown type. */
const char *xnnpack_name(const struct xnnpack *xnnpack, uint32_t type, uint32_t variant);
