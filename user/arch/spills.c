#include "arch/spills.h"

#include "arch/instruction.h"

#include <string.h>

#define MAX_PROLOGUE 64
#define UNKNOWN (-1)

/* How far below the entry's stack pointer these registers point. */
struct frame {
    int64_t rsp, rbp;
};

static void follow_frame(struct frame *frame, const struct instruction *instruction)
{
    const ZydisMnemonic mnemonic = instruction->is.mnemonic;
    const ZydisDecodedOperand *source = &instruction->operands[1];
    const uint32_t writes = instruction_writes(instruction);

    if (writes & REGISTER_BIT(ZYDIS_REGISTER_RBP))
        frame->rbp = mnemonic == ZYDIS_MNEMONIC_MOV &&
                             source->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                             source->reg.value == ZYDIS_REGISTER_RSP
                         ? frame->rsp
                         : UNKNOWN;
    if (!(writes & REGISTER_BIT(ZYDIS_REGISTER_RSP)) || frame->rsp == UNKNOWN)
        return;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH)
        frame->rsp += 8;
    else if (mnemonic == ZYDIS_MNEMONIC_SUB && source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        frame->rsp += source->imm.value.s;
    else
        frame->rsp = UNKNOWN;
}

/* 0 unless the operand is a fixed place in the frame. */
static uint32_t depth_of(const struct frame *frame, const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE)
        return 0;
    const int64_t base = operand->mem.base == ZYDIS_REGISTER_RSP   ? frame->rsp
                         : operand->mem.base == ZYDIS_REGISTER_RBP ? frame->rbp
                                                                   : UNKNOWN;
    return base == UNKNOWN || base < operand->mem.disp.value ? 0 : base - operand->mem.disp.value;
}

/* 0 for xmm0, 1 for xmm1, else -1. */
static int float_argument(const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return -1;
    return operand->reg.value == ZYDIS_REGISTER_XMM0   ? 0
           : operand->reg.value == ZYDIS_REGISTER_XMM1 ? 1
                                                       : -1;
}

bool spills_find(const struct elf_file *file, uint64_t function, uint32_t depths[2])
{
    struct frame frame = {0, UNKNOWN};
    struct instruction instruction;
    uint32_t found[2] = {0};

    for (int count = 0; count < MAX_PROLOGUE && !(found[0] && found[1]); count++) {
        if (!instruction_read(file, function, &instruction) ||
            instruction.is.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
            return false;
        const ZydisMnemonic mnemonic = instruction.is.mnemonic;
        const int written = float_argument(&instruction.operands[0]);
        const int read = float_argument(&instruction.operands[1]);
        if (written >= 0 && !found[written])
            return false;
        if (read >= 0 && !found[read] &&
            (mnemonic == ZYDIS_MNEMONIC_MOVSS || mnemonic == ZYDIS_MNEMONIC_VMOVSS))
            found[read] = depth_of(&frame, &instruction.operands[0]);
        follow_frame(&frame, &instruction);
        function = instruction_end(&instruction);
    }
    if (found[0] && found[1])
        memcpy(depths, found, sizeof found);
    return found[0] && found[1];
}
