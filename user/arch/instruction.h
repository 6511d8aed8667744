/* Decoded x86-64 instructions, by Zydis. */
#pragma once

#include "target/elf_file.h"

#include <Zydis/Zydis.h>

struct instruction {
    uint64_t address;
    ZydisDecodedInstruction is;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT]; /* implicit ones too */
};

bool instruction_decode(const void *bytes, size_t size, uint64_t address,
                        struct instruction *instruction);
bool instruction_read(const struct elf_file *file, uint64_t address,
                      struct instruction *instruction);

static inline uint64_t instruction_end(const struct instruction *instruction)
{
    return instruction->address + instruction->is.length;
}

/* Where a direct jump or call leads; 0 for any other instruction. */
uint64_t instruction_target(const struct instruction *instruction);

/* Whether the kernel gets past a probe there without a single step. */
bool instruction_is_emulated(const struct elf_file *file, uint64_t address);

/* The x86 condition code of a jcc, cmovcc or setcc; -1 for any other instruction. */
int instruction_condition(const struct instruction *instruction);

/* rax for eax, ax or al. */
ZydisRegister whole_register(ZydisRegister part);

/* The offset of a whole general register in struct pt_regs. */
uint8_t place_in_pt_regs(ZydisRegister name);

/* The general registers that it changes, as a mask of REGISTER_BIT(). */
uint32_t instruction_writes(const struct instruction *instruction);
#define REGISTER_BIT(name) (1U << ((name)-ZYDIS_REGISTER_RAX))
