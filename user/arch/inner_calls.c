#include "arch/inner_calls.h"

#include "arch/function_code.h"
#include "common/shared.h"

#define MAX_STRAIGHT 32 /* instructions that are examined on each side of a call */

static bool loads_constant(const struct instruction *instruction)
{
    return instruction->is.mnemonic == ZYDIS_MNEMONIC_LEA &&
           instruction->operands[1].mem.base == ZYDIS_REGISTER_RIP;
}

static bool sets_word(const struct function_code *code, unsigned call, ZydisRegister argument)
{
    struct instruction instruction;

    for (unsigned i = call; i-- && call - i <= MAX_STRAIGHT;) {
        if (insn_at(code->insns, i)->flow != INSN_STRAIGHT)
            break;
        function_code_decode(code, insn_at(code->insns, i), &instruction);
        if (instruction_writes(&instruction) & REGISTER_BIT(argument))
            return instruction.operands[0].size == 64 && !loads_constant(&instruction);
    }
    return false;
}

static uint64_t site_after(const struct function_code *code, unsigned call)
{
    const uint32_t needed = REGISTER_BIT(ZYDIS_REGISTER_RAX) | REGISTER_BIT(ZYDIS_REGISTER_RSP);
    struct instruction instruction;

    for (unsigned i = call + 1; i < code->insns->len && i - call <= MAX_STRAIGHT; i++) {
        const struct instruction_flow *insn = insn_at(code->insns, i);
        if (insn->target)
            return insn->address;
        function_code_decode(code, insn, &instruction);
        if (insn->flow != INSN_STRAIGHT || instruction_writes(&instruction) & needed)
            break;
    }
    return insn_at(code->insns, call + 1)->address;
}

static struct inner_call describe(const struct function_code *code, unsigned index)
{
    const struct instruction_flow *insn = insn_at(code->insns, index);
    struct instruction instruction;
    const ZydisDecodedOperand *target = &instruction.operands[0];

    function_code_decode(code, insn, &instruction);
    return (struct inner_call){
        insn->address,
        instruction_end(&instruction),
        insn->target,
        site_after(code, index),
        place_in_pt_regs(ZYDIS_REGISTER_RAX),
        target->type == ZYDIS_OPERAND_TYPE_REGISTER
            ? place_in_pt_regs(whole_register(target->reg.value))
            : NO_RESULT_REGISTER,
        target->type == ZYDIS_OPERAND_TYPE_MEMORY ? target->mem.disp.value : 0,
        {sets_word(code, index, ZYDIS_REGISTER_RDI), sets_word(code, index, ZYDIS_REGISTER_RSI)}};
}

GArray *inner_calls_find(const struct elf_file *file, uint64_t function)
{
    GArray *calls = g_array_new(false, false, sizeof(struct inner_call));
    g_auto(FunctionCode) code;

    if (!function_code_read(&code, file, function, 0))
        return calls;
    for (unsigned i = 0; i + 1 < code.insns->len; i++)
        if (insn_at(code.insns, i)->flow == INSN_CALL) {
            const struct inner_call call = describe(&code, i);
            g_array_append_val(calls, call);
        }
    return calls;
}

GArray *inner_constants_find(const struct elf_file *file, uint64_t function)
{
    GArray *constants = g_array_new(false, false, sizeof(uint64_t));
    struct instruction instruction;
    g_auto(FunctionCode) code;

    if (!function_code_read(&code, file, function, 0))
        return constants;
    for (unsigned i = 0; i < code.insns->len; i++) {
        function_code_decode(&code, insn_at(code.insns, i), &instruction);
        if (!loads_constant(&instruction))
            continue;
        const uint64_t address =
            instruction_end(&instruction) + instruction.operands[1].mem.disp.value;
        g_array_append_val(constants, address);
    }
    return constants;
}
