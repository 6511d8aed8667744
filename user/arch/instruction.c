#include "arch/instruction.h"

#include <asm/ptrace.h>

bool instruction_decode(const void *bytes, size_t size, uint64_t address,
                        struct instruction *instruction)
{
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    instruction->address = address;
    return ZYAN_SUCCESS(
        ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction->is, instruction->operands));
}

bool instruction_read(const struct elf_file *file, uint64_t address,
                      struct instruction *instruction)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    size_t size = sizeof bytes;

    while (size && !elf_read(file, address, bytes, size))
        size--;
    return size && instruction_decode(bytes, size, address, instruction);
}

uint64_t instruction_target(const struct instruction *instruction)
{
    const ZydisDecodedOperand *operand = &instruction->operands[0];

    if (!instruction->is.operand_count || operand->type != ZYDIS_OPERAND_TYPE_IMMEDIATE ||
        !operand->imm.is_relative)
        return 0;
    return instruction_end(instruction) + operand->imm.value.u;
}

bool instruction_is_emulated(const struct elf_file *file, uint64_t address)
{
    struct instruction at;

    return instruction_read(file, address, &at) &&
           (instruction_target(&at) || at.is.mnemonic == ZYDIS_MNEMONIC_NOP ||
            (at.is.mnemonic == ZYDIS_MNEMONIC_PUSH &&
             at.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER));
}

int instruction_condition(const struct instruction *instruction)
{
    const ZydisInstructionCategory category = instruction->is.meta.category;
    const unsigned row = instruction->is.opcode >> 4;
    const bool is_jcc = category == ZYDIS_CATEGORY_COND_BR && (row == 0x7 || row == 0x8);

    return is_jcc || category == ZYDIS_CATEGORY_CMOV || category == ZYDIS_CATEGORY_SETCC
               ? instruction->is.opcode & 0xf
               : -1;
}

ZydisRegister whole_register(ZydisRegister part)
{
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}

uint32_t instruction_writes(const struct instruction *instruction)
{
    uint32_t written = 0;

    for (unsigned i = 0; i < instruction->is.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        const ZydisRegister whole = whole_register(operand->reg.value);
        if (ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64)
            written |= REGISTER_BIT(whole);
    }
    return written;
}

uint8_t place_in_pt_regs(ZydisRegister name)
{
#define AT(field) offsetof(struct pt_regs, field)
    static const uint8_t places[] = {AT(rax), AT(rcx), AT(rdx), AT(rbx), AT(rsp), AT(rbp),
                                     AT(rsi), AT(rdi), AT(r8),  AT(r9),  AT(r10), AT(r11),
                                     AT(r12), AT(r13), AT(r14), AT(r15)};
#undef AT
    return places[name - ZYDIS_REGISTER_RAX];
}
