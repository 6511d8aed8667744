#include "arch/stored_result.h"

#include "arch/instruction.h"

#include <string.h>

#define REACH (128 << 10)
#define MAX_INSTRUCTIONS 16
#define OPCODE_MOV_TO_ESI 0xbe

static bool stores_rax(const struct instruction *instruction, uint32_t offset)
{
    const ZydisDecodedOperand *to = &instruction->operands[0], *from = &instruction->operands[1];

    return instruction->is.mnemonic == ZYDIS_MNEMONIC_MOV &&
           to->type == ZYDIS_OPERAND_TYPE_MEMORY && to->mem.disp.value == offset &&
           from->type == ZYDIS_OPERAND_TYPE_REGISTER && from->reg.value == ZYDIS_REGISTER_RAX;
}

/* For the code that follows the setting of the second argument. That must last until a call, and
 * the call's result until the store. */
static bool calls_and_stores(const uint8_t *code, const uint8_t *end, uint32_t offset)
{
    ZydisRegister followed = ZYDIS_REGISTER_RSI;
    struct instruction instruction;

    for (int i = 0; i < MAX_INSTRUCTIONS && instruction_decode(code, end - code, 0, &instruction);
         i++) {
        if (followed == ZYDIS_REGISTER_RAX && stores_rax(&instruction, offset))
            return true;
        if (followed == ZYDIS_REGISTER_RSI && instruction.is.mnemonic == ZYDIS_MNEMONIC_CALL)
            followed = ZYDIS_REGISTER_RAX;
        else if (instruction.is.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE ||
                 instruction_writes(&instruction) & REGISTER_BIT(followed))
            return false;
        code += instruction.is.length;
    }
    return false;
}

static const GElf_Phdr *segment_around(const struct elf_file *file, uint64_t address)
{
    for (unsigned i = 0; i < file->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

bool stored_result_is_near(const struct elf_file *file, uint64_t address, uint32_t constant,
                           uint32_t offset)
{
    const GElf_Phdr *segment = segment_around(file, address);
    uint8_t setting[1 + sizeof constant] = {OPCODE_MOV_TO_ESI};

    if (!segment)
        return false;
    const uint64_t within = address - segment->p_vaddr, before = MIN(within, REACH);
    const uint64_t size = before + MIN(segment->p_filesz - within, REACH);
    g_autofree uint8_t *code = g_malloc(size);
    const uint8_t *next = code, *end = code + size;

    if (!elf_read(file, address - before, code, size))
        return false;
    memcpy(setting + 1, &constant, sizeof constant);
    while ((next = memmem(next, end - next, setting, sizeof setting))) {
        next += sizeof setting;
        if (calls_and_stores(next, end, offset))
            return true;
    }
    return false;
}
