#include "arch/virtual_call.h"

#include "arch/frame_rules.h"
#include "arch/function_code.h"
#include "common/shared.h"

#define WORD_BITS 64
#define MAX_CALLS 16      /* through the slot, that are examined */
#define MAX_STRAIGHT 32   /* instructions from the call to the site after it */
#define ARGUMENT_BYTES 64 /* that must be complete before the site in front of the call */

#define STACK REGISTER_BIT(ZYDIS_REGISTER_RSP)

struct caller {
    struct function_code code;
    bool has_frame_pointer;
};

static bool local_of(const struct caller *caller, const ZydisDecodedOperand *operand,
                     struct local *local)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE)
        return false;
    *local =
        (struct local){operand->mem.base == ZYDIS_REGISTER_RBP, (int32_t)operand->mem.disp.value};
    return local->is_from_frame_pointer ? caller->has_frame_pointer
                                        : operand->mem.base == ZYDIS_REGISTER_RSP;
}

/* Whether the operand lies in the first `size` bytes of a local. */
static bool is_in_local(const struct caller *caller, const ZydisDecodedOperand *operand,
                        struct local local, uint32_t size)
{
    struct local named;

    return local_of(caller, operand, &named) &&
           named.is_from_frame_pointer == local.is_from_frame_pointer &&
           (uint32_t)named.offset - (uint32_t)local.offset < size;
}

static bool writes_local(const struct caller *caller, const struct instruction *instruction,
                         struct local local, uint32_t size)
{
    return instruction->is.operand_count_visible &&
           instruction->operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
           is_in_local(caller, &instruction->operands[0], local, size);
}

/* Follows a register's value back from an instruction, through moves and spills, to the `lea` that
 * took a local's address. */
static bool trace_address(const struct caller *caller, unsigned index, ZydisRegister holder,
                          struct local *local)
{
    struct instruction instruction;
    const ZydisDecodedOperand *from = &instruction.operands[1];

    while (index--) {
        function_code_decode(&caller->code, insn_at(caller->code.insns, index), &instruction);
        if (holder ? !(instruction_writes(&instruction) & REGISTER_BIT(holder))
                   : !writes_local(caller, &instruction, *local, 1))
            continue;
        if (instruction.is.mnemonic == ZYDIS_MNEMONIC_LEA)
            return local_of(caller, from, local);
        if (instruction.is.mnemonic != ZYDIS_MNEMONIC_MOV || from->size != WORD_BITS)
            return false;
        holder = from->type == ZYDIS_OPERAND_TYPE_REGISTER ? from->reg.value : ZYDIS_REGISTER_NONE;
        if (!holder && !local_of(caller, from, local))
            return false;
    }
    return false;
}

static bool calls_slot(const struct caller *caller, const struct instruction_flow *insn,
                       unsigned slot)
{
    struct instruction instruction;
    const ZydisDecodedOperand *callee = &instruction.operands[0];

    if (insn->flow != INSN_CALL || insn->target)
        return false;
    function_code_decode(&caller->code, insn, &instruction);
    return callee->type == ZYDIS_OPERAND_TYPE_MEMORY && callee->mem.base != ZYDIS_REGISTER_RIP &&
           callee->mem.disp.value == (int64_t)(slot * sizeof(uint64_t));
}

/* The index of the call, or 0. A destructor may have the same slot, but not such arguments. */
static unsigned find_call(struct caller *caller, unsigned slot, struct virtual_call *call)
{
    struct frame_rules *rules = frame_rules_read(caller->code.file);
    unsigned found = 0, count = 0, examined = 0;
    struct local result, argument;

    for (unsigned i = 0; i + 1 < caller->code.insns->len && examined < MAX_CALLS; i++) {
        const struct instruction_flow *insn = insn_at(caller->code.insns, i);
        if (!calls_slot(caller, insn, slot))
            continue;
        const enum cfa_rule cfa = frame_rule_at(rules, insn->address).cfa;
        examined++;
        caller->has_frame_pointer = cfa == CFA_FROM_BP || cfa == CFA_SAVED_FROM_BP;
        if (!trace_address(caller, i, ZYDIS_REGISTER_RDI, &result) ||
            !trace_address(caller, i, ZYDIS_REGISTER_RDX, &argument))
            continue;
        call->result = result;
        call->argument = argument;
        found = i;
        count++;
    }
    frame_rules_free(rules);
    return count == 1 ? found : 0;
}

/* Whether the straight code before the call leaves the argument as it is, and where it is. */
static bool is_ready_early(const struct caller *caller, unsigned index, struct local argument)
{
    struct instruction instruction;

    while (index-- && insn_at(caller->code.insns, index)->flow == INSN_STRAIGHT) {
        function_code_decode(&caller->code, insn_at(caller->code.insns, index), &instruction);
        if (instruction_writes(&instruction) & STACK ||
            writes_local(caller, &instruction, argument, ARGUMENT_BYTES))
            return false;
    }
    return true;
}

static struct exit_site find_site_after(const struct caller *caller, unsigned index,
                                        struct local result)
{
    const GArray *insns = caller->code.insns;
    ZydisRegister holder = ZYDIS_REGISTER_NONE;
    struct instruction instruction;
    bool is_overwritten = false;

    for (unsigned i = index + 1; i < insns->len && i <= index + MAX_STRAIGHT; i++) {
        const struct instruction_flow *insn = insn_at(insns, i);
        if (insn->target && (holder || !is_overwritten))
            return (struct exit_site){insn->address, CONDITION_ALWAYS,
                                      .result =
                                          holder ? place_in_pt_regs(holder) : NO_RESULT_REGISTER};
        function_code_decode(&caller->code, insn, &instruction);
        const uint32_t writes = instruction_writes(&instruction);
        if (insn->flow != INSN_STRAIGHT || writes & STACK)
            break;
        if (holder && writes & REGISTER_BIT(holder))
            holder = ZYDIS_REGISTER_NONE;
        if (!is_overwritten && instruction.is.mnemonic == ZYDIS_MNEMONIC_MOV &&
            instruction.operands[0].size == WORD_BITS &&
            is_in_local(caller, &instruction.operands[1], result, 1))
            holder = instruction.operands[0].reg.value;
        is_overwritten |= writes_local(caller, &instruction, result, 1);
    }
    return (struct exit_site){insn_at(insns, index + 1)->address, CONDITION_ALWAYS,
                              .result = NO_RESULT_REGISTER};
}

static bool find_sites(struct caller *caller, unsigned slot, struct virtual_call *call)
{
    const unsigned index = find_call(caller, slot, call);

    if (!index)
        return false;
    const struct instruction_flow *insn = insn_at(caller->code.insns, index);
    function_sites_add_before(&caller->code, insn,
                              is_ready_early(caller, index, call->argument) ? RESULT_UNUSED
                                                                            : STACK_POINTER_NEEDED,
                              &call->before);
    call->return_address = insn[1].address;
    call->after = find_site_after(caller, index, call->result);
    return true;
}

bool virtual_call_find(const struct elf_file *file, uint64_t function, unsigned slot,
                       struct virtual_call *call)
{
    struct caller caller = {0};

    *call = (struct virtual_call){.before.exits = g_array_new(0, 0, sizeof(struct exit_site))};
    const bool found =
        function_code_read(&caller.code, file, function, 0) && find_sites(&caller, slot, call);

    function_code_clear(&caller.code);
    return found;
}

void virtual_call_clear(struct virtual_call *call)
{
    function_sites_clear(&call->before);
}
