/* What one instruction does to a function's control flow.
 *
 * Attaching to a large library reads a million instructions, so this holds only what is known
 * without decoding operands. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum insn_flow {
    INSN_STRAIGHT,
    INSN_CALL,
    INSN_BRANCH,
    INSN_JUMP,
    INSN_INDIRECT,
    INSN_RETURN,
    INSN_TRAP,
};

struct instruction_flow {
    uint64_t address;
    uint64_t target; /* of a direct jump, branch or call */
    uint8_t flow;
    int8_t condition; /* as instruction_condition() gives it */
    bool frameless;   /* it can be reached before anything was put on the stack */
};

/* Writes at most `size` entries. Returns how many, or 0 unless all the bytes are instructions. */
size_t instruction_flow_decode(const uint8_t *bytes, size_t size, uint64_t address,
                               struct instruction_flow *insns);
