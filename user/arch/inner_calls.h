/* The calls that one function makes, for probing some of them where they are made, and the
 * constants whose addresses it takes. */
#pragma once

#include "target/elf_file.h"

struct inner_call {
    uint64_t address, return_address;
    uint64_t callee; /* 0 if the call is indirect */

    /* Where to probe its end: the next jump, if the result is still in place there. Other paths
     * may pass too. */
    uint64_t after;
    uint8_t result_register; /* its place in struct pt_regs */

    /* Of an indirect call: where in struct pt_regs its target is. If that is NO_RESULT_REGISTER,
     * the target is loaded from this offset of an object. */
    uint8_t target_register;
    int64_t target_offset;

    /* Whether the straight code before it sets its first, and its second, argument to a 64-bit
     * variable. */
    bool passes_word[2];
};

/* An array of struct inner_call in the order of the code, which is empty if that cannot be read. */
GArray *inner_calls_find(const struct elf_file *file, uint64_t function);

/* Likewise an array of uint64_t. */
GArray *inner_constants_find(const struct elf_file *file, uint64_t function);
