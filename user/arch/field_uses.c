#include "arch/field_uses.h"

#include "arch/function_code.h"

#define MAX_OFFSET 4096
#define MAX_FUNCTIONS 24
#define NO_SPILL INT64_MAX

/* `this` is the second argument of a function that returns an object. */
#define FIRST_ARGUMENT REGISTER_BIT(ZYDIS_REGISTER_RDI)
#define TWO_ARGUMENTS (FIRST_ARGUMENT | REGISTER_BIT(ZYDIS_REGISTER_RSI))

struct call {
    uint64_t function;
    uint32_t holding_this; /* registers */
};

/* 0 for all but the general registers of 64 bits. */
static uint32_t bit_of(ZydisRegister name)
{
    return ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_GPR64 ? REGISTER_BIT(name) : 0;
}

static uint32_t register_in(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? bit_of(operand->reg.value) : 0;
}

static void add_uses(GArray *uses, const struct instruction *instruction, uint32_t holding_this)
{
    const ZydisDecodedOperand *operands = instruction->operands;
    const bool sets_true = instruction->is.mnemonic == ZYDIS_MNEMONIC_MOV &&
                           operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
                           operands[1].imm.value.u == 1 && operands[0].size == 8;

    for (unsigned i = 0; i < instruction->is.operand_count_visible; i++) {
        const ZydisDecodedOperandMem *memory = &operands[i].mem;
        if (operands[i].type != ZYDIS_OPERAND_TYPE_MEMORY || memory->type != ZYDIS_MEMOP_TYPE_MEM ||
            !bit_of(memory->base) || memory->base == ZYDIS_REGISTER_RSP ||
            (uint64_t)memory->disp.value >= MAX_OFFSET)
            continue;
        const struct field_use use = {memory->disp.value, operands[i].size / 8,
                                      bit_of(memory->base) & holding_this, sets_true};
        g_array_append_val(uses, use);
    }
}

static bool is_on_stack(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           (operand->mem.base == ZYDIS_REGISTER_RSP ||
            (operand->mem.base == ZYDIS_REGISTER_RBP && operand->mem.disp.value < 0));
}

/* A function keeps `this` in one register throughout, or else in one slot of its frame: `spill`
 * takes that offset. A pop does not count, as the code after an epilogue is reached from before it.
 */
static uint32_t follow_this(const struct instruction *instruction, uint32_t holding_this,
                            int64_t *spill)
{
    const ZydisMnemonic mnemonic = instruction->is.mnemonic;
    const ZydisDecodedOperand *to = &instruction->operands[0], *from = &instruction->operands[1];

    if (mnemonic == ZYDIS_MNEMONIC_MOV && (register_in(from) & holding_this ||
                                           (is_on_stack(from) && from->mem.disp.value == *spill))) {
        if (is_on_stack(to) && *spill == NO_SPILL)
            *spill = to->mem.disp.value;
        return holding_this | register_in(to);
    }
    if (mnemonic == ZYDIS_MNEMONIC_CALL)
        return holding_this & ~TWO_ARGUMENTS;
    return mnemonic == ZYDIS_MNEMONIC_POP ? holding_this
                                          : holding_this & ~instruction_writes(instruction);
}

static void add_call(GArray *calls, struct call call)
{
    for (unsigned i = 0; i < calls->len; i++)
        if (g_array_index(calls, struct call, i).function == call.function)
            return;
    if (call.holding_this && calls->len < MAX_FUNCTIONS)
        g_array_append_val(calls, call);
}

static void scan(const struct elf_file *file, struct call call, GArray *uses, GArray *calls)
{
    g_auto(FunctionCode) code;
    uint32_t holding_this = call.holding_this;
    int64_t spill = NO_SPILL;
    struct instruction instruction;

    if (!function_code_read(&code, file, call.function, 0))
        return;
    for (unsigned i = 0; i < code.insns->len; i++) {
        const struct instruction_flow *insn = insn_at(code.insns, i);
        function_code_decode(&code, insn, &instruction);
        add_uses(uses, &instruction, holding_this);
        if (insn->flow != INSN_BRANCH && insn->target &&
            insn->target - call.function >= code.parts[0].size)
            add_call(calls, (struct call){insn->target, holding_this & TWO_ARGUMENTS});
        holding_this = follow_this(&instruction, holding_this, &spill);
    }
}

GArray *field_uses_find(const struct elf_file *file, uint64_t function)
{
    g_autoptr(GArray) calls = g_array_new(false, false, sizeof(struct call));
    GArray *uses = g_array_new(false, false, sizeof(struct field_use));

    add_call(calls, (struct call){function, FIRST_ARGUMENT});
    for (unsigned i = 0; i < calls->len; i++)
        scan(file, g_array_index(calls, struct call, i), uses, calls);
    return uses;
}

uint32_t field_of_getter(const struct elf_file *file, uint64_t function, uint32_t size)
{
    g_autoptr(GArray) uses = field_uses_find(file, function);
    const struct field_use *use = (const void *)uses->data;

    return uses->len == 1 && use->is_of_this && use->size == size ? use->offset : 0;
}
