/* The registers and memory of the evaluator, and the operands that name them. */
#pragma once

#include "arch/evaluator.h"
#include "arch/instruction.h"

#define STACK_TOP SCRATCH(0)
#define STACK_BYTES 4096

struct evaluator {
    const struct elf_file *file;
    struct pointers *pointers;
};

struct flags {
    bool carry, zero, sign, overflow;
};

struct machine {
    struct evaluator *evaluator;
    struct evaluation *evaluation;
    struct instruction instruction; /* the current one */
    uint64_t next;
    uint64_t registers[16];
    __uint128_t vectors[16];
    struct flags flags;
    bool failed;                                     /* any operation may set it and carry on */
    uint8_t memory[STACK_BYTES + 8 * SCRATCH_WORDS]; /* the stack, and above it the scratch */
};

uint64_t *machine_register(struct machine *machine, ZydisRegister whole);
uint64_t machine_address(struct machine *machine, const ZydisDecodedOperand *operand);

__uint128_t machine_load(struct machine *machine, uint64_t address, size_t size);
void machine_store(struct machine *machine, uint64_t address, size_t size, __uint128_t value);

/* By the index of an operand of the current instruction. */
__uint128_t machine_get(struct machine *machine, int operand);
void machine_set(struct machine *machine, int operand, __uint128_t value);

/* Carries out the current instruction. */
void machine_execute(struct machine *machine);
