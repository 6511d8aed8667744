/* The control flow of one function, with the parts of it that the compiler moved away as cold. */
#pragma once

#include "arch/instruction.h"
#include "arch/instruction_flow.h"

#define MAX_PARTS 4

struct function_code {
    const struct elf_file *file;
    GArray *insns;      /* the main part first, then the cold ones */
    GArray *jumps;      /* copies of the instructions that jump within the function */
    GArray *tail_calls; /* and of those that jump to another */
    bool has_jump_table;
    unsigned part_count;
    struct {
        uint64_t start, size;
        uint8_t *bytes;
    } parts[MAX_PARTS];
};

/* `size` may be 0 for unknown. The result must be cleared even on failure. */
bool function_code_read(struct function_code *code, const struct elf_file *file, uint64_t start,
                        uint64_t size);
void function_code_clear(struct function_code *code);
typedef struct function_code FunctionCode;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FunctionCode, function_code_clear)

static inline struct instruction_flow *insn_at(const GArray *insns, unsigned index)
{
    return &g_array_index(insns, struct instruction_flow, index);
}

/* Decodes one of the function's instructions in full, with its operands. */
void function_code_decode(const struct function_code *code, const struct instruction_flow *insn,
                          struct instruction *instruction);
