/* Where to probe around one virtual call inside a function: `result = object->method(&local)`, with
 * a result that is returned in memory.
 *
 * The kernel single-steps an indirect call and most instructions after one. So the jumps that lead
 * to the call, and the next jump or direct call, stand in for them where possible. */
#pragma once

#include "arch/function_sites.h"

/* A local variable of the calling function. */
struct local {
    bool is_from_frame_pointer; /* or else from the stack pointer */
    int32_t offset;
};

struct virtual_call {
    struct local result, argument;
    struct function_sites before; /* as `exits`: one of them is passed just before each call */
    uint64_t return_address;

    /* Other paths may pass here too. Its `result` is a register that may have taken over the first
     * word of the result, or NO_RESULT_REGISTER. */
    struct exit_site after;
};

/* False unless the function has exactly one such call through this slot of a vtable. The locals are
 * traced in the order of the code and not along its paths, so check what is found there. The result
 * must be cleared even on failure. */
bool virtual_call_find(const struct elf_file *file, uint64_t function, unsigned slot,
                       struct virtual_call *call);
void virtual_call_clear(struct virtual_call *call);
