#include "arch/evaluator_state.h"

#include <string.h>

#define MAX_INSTRUCTIONS 4096
#define MAX_NAME 256
#define RETURN_ADDRESS UINT64_C(0x7fff5d0000000000)

#define IS(name) ZYDIS_MNEMONIC_##name

struct evaluator *evaluator_new(const struct elf_file *file)
{
    return g_memdup2(&(struct evaluator){file, pointers_new(file)}, sizeof(struct evaluator));
}

void evaluator_free(struct evaluator *evaluator)
{
    pointers_free(evaluator->pointers);
    g_free(evaluator);
}

struct pointers *evaluator_pointers(const struct evaluator *evaluator)
{
    return evaluator->pointers;
}

static int64_t sign_extended(uint64_t value, unsigned bits)
{
    return bits >= 64 || !bits ? (int64_t)value : (int64_t)(value << (64 - bits)) >> (64 - bits);
}

static int64_t get_signed(struct machine *machine, int operand)
{
    return sign_extended(machine_get(machine, operand),
                         machine->instruction.operands[operand].size);
}

static bool condition_holds(struct machine *machine)
{
    const struct flags *flags = &machine->flags;
    const bool less = flags->sign != flags->overflow;
    const bool even_codes[] = {
        flags->overflow, flags->carry, flags->zero, flags->carry || flags->zero,
        flags->sign,     false,        less,        less || flags->zero};
    const int code = instruction_condition(&machine->instruction), parity = 0xa;

    machine->failed |= code < 0 || (code & ~1) == parity;
    return even_codes[code >> 1 & 7] != (code & 1);
}

static void push(struct machine *machine, uint64_t value)
{
    machine_store(machine, *machine_register(machine, ZYDIS_REGISTER_RSP) -= 8, 8, value);
}

static uint64_t pop(struct machine *machine)
{
    return machine_load(machine, (*machine_register(machine, ZYDIS_REGISTER_RSP) += 8) - 8, 8);
}

/* Works on values moved to the top of 64 bits, where the flags of any width come out alike. */
static bool calculate(struct machine *machine)
{
    const ZydisMnemonic mnemonic = machine->instruction.is.mnemonic;
    const unsigned spare = 64 - CLAMP(machine->instruction.operands[0].size, 1, 64);
    const bool unary = mnemonic == IS(INC) || mnemonic == IS(DEC) || mnemonic == IS(NEG);
    const bool with_carry = (mnemonic == IS(ADC) || mnemonic == IS(SBB)) && machine->flags.carry;
    const __int128_t carried = (__int128_t)with_carry << spare;
    uint64_t left = (uint64_t)machine_get(machine, 0) << spare;
    uint64_t right = (unary ? 1 : (uint64_t)machine_get(machine, 1)) << spare;
    __int128_t as_unsigned, as_signed;

    if (mnemonic == IS(NEG))
        right = left, left = 0;
    switch (mnemonic) {
    case IS(ADD):
    case IS(ADC):
    case IS(INC):
        as_unsigned = (__int128_t)left + right + carried;
        as_signed = (__int128_t)(int64_t)left + (int64_t)right + carried;
        break;
    case IS(SUB):
    case IS(SBB):
    case IS(CMP):
    case IS(DEC):
    case IS(NEG):
        as_unsigned = (__int128_t)left - right - carried;
        as_signed = (__int128_t)(int64_t)left - (int64_t)right - carried;
        break;
    case IS(AND):
    case IS(TEST):
    case IS(OR):
    case IS(XOR):
        as_unsigned = mnemonic == IS(OR)    ? left | right
                      : mnemonic == IS(XOR) ? left ^ right
                                            : left & right;
        as_signed = (int64_t)as_unsigned;
        break;
    default:
        return false;
    }
    const uint64_t result = (uint64_t)as_unsigned;
    const bool keeps_carry = mnemonic == IS(INC) || mnemonic == IS(DEC);
    machine->flags =
        (struct flags){.carry = keeps_carry ? machine->flags.carry : as_unsigned != result,
                       .zero = result == 0,
                       .sign = (int64_t)result < 0,
                       .overflow = as_signed != (int64_t)result};
    if (mnemonic != IS(CMP) && mnemonic != IS(TEST))
        machine_set(machine, 0, result >> spare);
    return true;
}

static void shift(struct machine *machine)
{
    const ZydisMnemonic mnemonic = machine->instruction.is.mnemonic;
    const unsigned bits = machine->instruction.operands[0].size;
    const unsigned count = machine_get(machine, 1) & (bits == 64 ? 63 : 31);
    const uint64_t value =
        mnemonic == IS(SAR) ? (uint64_t)get_signed(machine, 0) : (uint64_t)machine_get(machine, 0);

    machine_set(machine, 0,
                mnemonic == IS(SHL)   ? value << count
                : mnemonic == IS(SHR) ? value >> count
                                      : (uint64_t)((int64_t)value >> count));
    if (count)
        machine->flags = (struct flags){
            .carry = (value >> ((mnemonic == IS(SHL) ? bits - count : count - 1) & 63)) & 1,
            .zero = get_signed(machine, 0) == 0,
            .sign = get_signed(machine, 0) < 0};
}

/* `imul` with one operand, with which a program checks a product for overflow. */
static void multiply_wide(struct machine *machine)
{
    uint64_t *low = machine_register(machine, ZYDIS_REGISTER_RAX);
    const __int128_t product = (__int128_t)(int64_t)*low * get_signed(machine, 0);

    machine->failed |= machine->instruction.operands[0].size != 64;
    machine->flags.carry = machine->flags.overflow = product != (int64_t)product;
    *low = product;
    *machine_register(machine, ZYDIS_REGISTER_RDX) = (__uint128_t)product >> 64;
}

/* `rep stosq`, with which compilers clear a large local. */
static void fill(struct machine *machine)
{
    uint64_t *count = machine_register(machine, ZYDIS_REGISTER_RCX);
    uint64_t *address = machine_register(machine, ZYDIS_REGISTER_RDI);

    machine->failed |= !(machine->instruction.is.attributes & ZYDIS_ATTRIB_HAS_REP);
    for (; *count && !machine->failed; --*count, *address += 8)
        machine_store(machine, *address, 8, *machine_register(machine, ZYDIS_REGISTER_RAX));
}

/* Moves the second 32 bits up by 32, as punpckldq does to interleave its operands. */
static __uint128_t spread(uint64_t value)
{
    return (uint32_t)value | (__uint128_t)(value >> 32) << 64;
}

/* Puts the low bits of the second operand into one lane of the first, a vector. */
static void insert(struct machine *machine, unsigned bits, unsigned lane)
{
    const __uint128_t mask = bits == 64 ? UINT64_MAX : UINT32_MAX;
    const unsigned shift = lane * bits % 128;

    machine_set(machine, 0,
                (machine_get(machine, 0) & ~(mask << shift)) | (machine_get(machine, 1) & mask)
                                                                   << shift);
}

/* The decoder gives this operand half its size, so it cannot be set as others are. */
static void load_high_half(struct machine *machine)
{
    const ZydisDecodedOperand *to = &machine->instruction.operands[0];
    const unsigned number = to->reg.value - ZYDIS_REGISTER_XMM0;

    if (to->type == ZYDIS_OPERAND_TYPE_REGISTER && number < G_N_ELEMENTS(machine->vectors))
        machine->vectors[number] = (uint64_t)machine->vectors[number] | machine_get(machine, 1)
                                                                            << 64;
    else
        machine->failed = true;
}

static uint64_t destination(struct machine *machine)
{
    const uint64_t target = instruction_target(&machine->instruction);

    return target ? target : (uint64_t)machine_get(machine, 0);
}

static void call(struct machine *machine)
{
    if (machine->evaluation->skips_calls) {
        *machine_register(machine, ZYDIS_REGISTER_RAX) = 0;
        return;
    }
    machine->next = destination(machine);
    push(machine, instruction_end(&machine->instruction));
}

/* The instructions that come in families. */
static bool execute_by_category(struct machine *machine)
{
    switch (machine->instruction.is.meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        if (condition_holds(machine))
            machine->next = destination(machine);
        return true;
    case ZYDIS_CATEGORY_CMOV:
        machine_set(machine, 0, machine_get(machine, condition_holds(machine)));
        return true;
    case ZYDIS_CATEGORY_SETCC:
        machine_set(machine, 0, condition_holds(machine));
        return true;
    default:
        return calculate(machine);
    }
}

void machine_execute(struct machine *machine)
{
    const int last = machine->instruction.is.operand_count_visible - 1;

    /* clang-format off */
    switch (machine->instruction.is.mnemonic) {
    case IS(NOP): case IS(ENDBR64): case IS(VZEROUPPER):
        break;
    case IS(MOV): case IS(MOVZX): case IS(MOVD): case IS(MOVQ): case IS(MOVSS): case IS(MOVUPS):
    case IS(MOVAPS): case IS(MOVDQU): case IS(MOVDQA): case IS(VMOVD): case IS(VMOVQ):
    case IS(VMOVSS): case IS(VMOVUPS): case IS(VMOVAPS): case IS(VMOVDQU): case IS(VMOVDQA):
        machine_set(machine, 0, machine_get(machine, last));
        break;
    case IS(MOVSX): case IS(MOVSXD): case IS(CDQE): case IS(CWDE):
        machine_set(machine, 0, get_signed(machine, 1));
        break;
    case IS(LEA):
        machine_set(machine, 0, machine_address(machine, &machine->instruction.operands[1]));
        break;
    case IS(PXOR): case IS(XORPS): case IS(VPXOR): case IS(VXORPS):
        machine_set(machine, 0, machine_get(machine, last - 1) ^ machine_get(machine, last));
        break;
    case IS(PUNPCKLDQ):
        machine_set(machine, 0, spread(machine_get(machine, 0)) | spread(machine_get(machine, 1)) << 32);
        break;
    case IS(PUNPCKLQDQ):
        insert(machine, 64, 1);
        break;
    case IS(MOVDDUP):
        machine_set(machine, 0, (uint64_t)machine_get(machine, 1) | machine_get(machine, 1) << 64);
        break;
    case IS(MOVHPS):
        load_high_half(machine);
        break;
    case IS(PINSRQ): case IS(PINSRD):
        insert(machine, machine->instruction.operands[1].size, machine_get(machine, 2));
        break;
    case IS(NOT):
        machine_set(machine, 0, ~machine_get(machine, 0));
        break;
    case IS(IMUL):
        if (last == 0)
            multiply_wide(machine);
        else
            machine_set(machine, 0, machine_get(machine, last == 2) * machine_get(machine, last));
        break;
    case IS(SHL): case IS(SHR): case IS(SAR):
        shift(machine);
        break;
    case IS(BT):
        machine->flags.carry = machine_get(machine, 0) >>
            (machine_get(machine, 1) & (machine->instruction.operands[0].size - 1)) & 1;
        break;
    case IS(STOSQ):
        fill(machine);
        break;
    case IS(PUSH):
        push(machine, machine_get(machine, 0));
        break;
    case IS(POP):
        machine_set(machine, 0, pop(machine));
        break;
    case IS(LEAVE):
        *machine_register(machine, ZYDIS_REGISTER_RSP) = *machine_register(machine, ZYDIS_REGISTER_RBP);
        *machine_register(machine, ZYDIS_REGISTER_RBP) = pop(machine);
        break;
    case IS(CALL):
        call(machine);
        break;
    case IS(JMP):
        machine->next = destination(machine);
        break;
    case IS(RET):
        machine->next = pop(machine);
        break;
    default:
        machine->failed |= !execute_by_category(machine);
    }
    /* clang-format on */
}

static bool run(struct machine *machine)
{
    const struct elf_file *file = machine->evaluator->file;

    for (int executed = 0; executed < MAX_INSTRUCTIONS && !machine->failed; executed++) {
        if (machine->next == RETURN_ADDRESS)
            return true;
        if (!elf_offset_of(file, machine->next, PF_X) ||
            !instruction_read(file, machine->next, &machine->instruction))
            return false;
        machine->next = instruction_end(&machine->instruction);
        machine_execute(machine);
    }
    return false;
}

bool evaluate(struct evaluator *evaluator, uint64_t function, struct evaluation *evaluation)
{
    static const ZydisRegister argument_registers[EVALUATOR_ARGUMENTS] = {
        ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDX,
        ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9};
    struct machine machine = {.evaluator = evaluator, .evaluation = evaluation, .next = function};

    for (int i = 0; i < EVALUATOR_ARGUMENTS; i++)
        *machine_register(&machine, argument_registers[i]) = evaluation->arguments[i];
    *machine_register(&machine, ZYDIS_REGISTER_RSP) = STACK_TOP;
    memcpy(machine.memory + STACK_BYTES, evaluation->scratch, sizeof evaluation->scratch);
    push(&machine, RETURN_ADDRESS);
    const bool returned = run(&machine);
    evaluation->result = returned ? *machine_register(&machine, ZYDIS_REGISTER_RAX) : 0;
    memcpy(evaluation->scratch, machine.memory + STACK_BYTES, sizeof evaluation->scratch);
    return returned;
}

char *evaluate_name(struct evaluator *evaluator, uint64_t function, uint64_t value)
{
    struct evaluation evaluation = {.arguments = {value}};

    if (!evaluate(evaluator, function, &evaluation) || !evaluation.result)
        return NULL;
    return elf_read_string(evaluator->file, evaluation.result, MAX_NAME);
}
