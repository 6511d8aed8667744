/* Where an operation's tensors are when it is called and when it returns, by the x86-64 calling
 * convention. The parameters come from the function's mangled name. That omits the result, which
 * comes from the operation's schema:
 *
 *     add.out(Tensor self, Tensor other, *, Scalar alpha=1, Tensor(a!) out) -> Tensor(a!) */
#pragma once

#include "runtimes/torch/layout.h"

#define NO_ARGUMENT (-1)

struct signature {
    struct tt_torch_operation operands; /* but for the components */
    bool is_view;                       /* a result shares an input's memory */
    bool has_out;                       /* the last input only receives the result */
    uint64_t blank_inputs;              /* by argument, those whose contents are not read */
    uint64_t blank_outputs;             /* all bits if the results are not yet written */
    int8_t transposed;                  /* the argument of that name */
};

/* The types of a mangled function's parameters, without namespaces; NULL if it has no such name. */
char **signature_parameters(const char *mangled);

/* `schema` starts at the parenthesis. False unless it fits parameters that are all known. */
bool signature_derive(struct signature *signature, char *const *parameters, const char *schema,
                      enum optional_abi optional_abi);
