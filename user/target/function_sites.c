#include "target/function_sites.h"

#include "shared.h"
#include "target/instruction.h"

#include <asm/ptrace.h>

#define MAX_FUNCTION_BYTES (1 << 20)
#define MAX_PARTS 4
#define MAX_STRAIGHT_STEPS 64
#define STACK_GUARD_OFFSET 0x28

enum flow {
    FLOW_STRAIGHT,
    FLOW_CALL,
    FLOW_BRANCH,
    FLOW_JUMP,
    FLOW_INDIRECT,
    FLOW_RETURN,
    FLOW_TRAP,
};

/* What the planning needs to know of one instruction. */
struct step {
    uint64_t address, target;
    uint32_t writes;
    uint16_t copies; /* the register that a plain move reads, or ZYDIS_REGISTER_NONE */
    uint8_t flow, condition;
    bool emulated, reads_guard, pops_frame;
};

struct function {
    const struct elf_file *file;
    GArray *steps; /* the main part first, then the cold ones */
    GArray *jumps; /* indices of the steps that have a target inside the function */
    struct {
        uint64_t start, size;
    } parts[MAX_PARTS];
    unsigned part_count;
    bool jumps_indirectly, tail_calls;
};

static const struct step *step_at(const struct function *function, unsigned index)
{
    return &g_array_index(function->steps, struct step, index);
}

static const struct step *jump_at(const struct function *function, unsigned index)
{
    return step_at(function, g_array_index(function->jumps, unsigned, index));
}

static enum flow flow_of(const struct instruction *instruction)
{
    switch (instruction->is.meta.category) {
    case ZYDIS_CATEGORY_CALL:
        return FLOW_CALL;
    case ZYDIS_CATEGORY_COND_BR:
        return FLOW_BRANCH;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return instruction_target(instruction) ? FLOW_JUMP : FLOW_INDIRECT;
    case ZYDIS_CATEGORY_RET:
        return FLOW_RETURN;
    default:
        return instruction->is.mnemonic == ZYDIS_MNEMONIC_UD2 ||
                       instruction->is.mnemonic == ZYDIS_MNEMONIC_INT3
                   ? FLOW_TRAP
                   : FLOW_STRAIGHT;
    }
}

static struct step summarise(const struct instruction *instruction)
{
    const ZydisDecodedOperand *first = &instruction->operands[0], *second = first + 1;
    const ZydisMnemonic mnemonic = instruction->is.mnemonic;
    const bool binary = instruction->is.operand_count_visible == 2;
    struct step step = {.address = instruction->address,
                        .target = instruction_target(instruction),
                        .writes = instruction_writes(instruction),
                        .flow = flow_of(instruction),
                        .condition = instruction_condition(instruction) & 0xf};

    step.emulated = step.flow == FLOW_BRANCH
                        ? instruction_condition(instruction) >= 0
                        : step.target || (mnemonic == ZYDIS_MNEMONIC_PUSH &&
                                          first->type == ZYDIS_OPERAND_TYPE_REGISTER);
    if (mnemonic == ZYDIS_MNEMONIC_MOV && second->type == ZYDIS_OPERAND_TYPE_REGISTER &&
        second->size >= 32)
        step.copies = whole_register(second->reg.value);
    step.reads_guard = binary && second->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                       second->mem.segment == ZYDIS_REGISTER_FS &&
                       second->mem.disp.value == STACK_GUARD_OFFSET;
    step.pops_frame =
        mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_LEAVE ||
        (mnemonic == ZYDIS_MNEMONIC_ADD && step.writes == REGISTER_BIT(ZYDIS_REGISTER_RSP));
    return step;
}

static bool add_part(struct function *function, uint64_t start, uint64_t size)
{
    struct instruction instruction;

    if (function->part_count == MAX_PARTS || !size || size > MAX_FUNCTION_BYTES ||
        !elf_offset_of(function->file, start, PF_X))
        return false;
    g_autofree uint8_t *code = g_malloc(size);
    if (!elf_read(function->file, start, code, size))
        return false;
    function->parts[function->part_count].start = start;
    function->parts[function->part_count++].size = size;
    for (uint64_t at = 0; at < size; at += instruction.is.length) {
        if (!instruction_decode(code + at, size - at, start + at, &instruction))
            return false;
        const struct step step = summarise(&instruction);
        g_array_append_val(function->steps, step);
    }
    return true;
}

static bool contains(const struct function *function, uint64_t address)
{
    for (unsigned i = 0; i < function->part_count; i++)
        if (address - function->parts[i].start < function->parts[i].size)
            return true;
    return false;
}

/* Whether the stack is as at the call when this jump is reached: nothing was pushed before it, or
 * the frame has just been popped. */
static bool is_frameless(const struct function *function, unsigned index)
{
    const uint32_t stack = REGISTER_BIT(ZYDIS_REGISTER_RSP);
    bool straight = true;

    while (index--) {
        const struct step *step = step_at(function, index);
        straight &= step->flow == FLOW_STRAIGHT;
        if (step->writes & stack)
            return straight && step->pops_frame;
    }
    return true;
}

/* Sorts out the jumps, and follows those into the parts that the compiler moved away as cold. */
static bool follow_jumps(struct function *function)
{
    for (unsigned i = 0; i < function->steps->len; i++) {
        const struct step step = *step_at(function, i);
        uint64_t start, size;

        if (step.flow == FLOW_INDIRECT) {
            *(is_frameless(function, i) ? &function->tail_calls : &function->jumps_indirectly) =
                true;
        } else if (step.flow != FLOW_JUMP && step.flow != FLOW_BRANCH) {
            continue;
        } else if (contains(function, step.target)) {
            g_array_append_val(function->jumps, i);
        } else if (is_frameless(function, i)) {
            function->tail_calls = true;
        } else {
            if (!elf_function_bounds(function->file, step.target, &start, &size) ||
                !add_part(function, start, size))
                return false;
            g_array_append_val(function->jumps, i);
        }
    }
    return true;
}

static bool is_jumped_into(const struct function *function, uint64_t first, uint64_t last)
{
    for (unsigned i = 0; i < function->jumps->len; i++)
        if (jump_at(function, i)->target >= first && jump_at(function, i)->target <= last)
            return true;
    return false;
}

static uint64_t find_entry(const struct function *function)
{
    const uint32_t needed = REGISTER_BIT(ZYDIS_REGISTER_RSP) | REGISTER_BIT(ZYDIS_REGISTER_RDI) |
                            REGISTER_BIT(ZYDIS_REGISTER_RSI) | REGISTER_BIT(ZYDIS_REGISTER_RDX) |
                            REGISTER_BIT(ZYDIS_REGISTER_RCX) | REGISTER_BIT(ZYDIS_REGISTER_R8) |
                            REGISTER_BIT(ZYDIS_REGISTER_R9);
    const uint64_t start = function->parts[0].start;

    for (unsigned i = 0; i < function->steps->len && i < MAX_STRAIGHT_STEPS; i++) {
        const struct step *step = step_at(function, i);
        if (step->emulated && !is_jumped_into(function, start + 1, step->address))
            return step->address;
        if (step->flow != FLOW_STRAIGHT || step->writes & needed)
            break;
    }
    return start;
}

static int place_in_pt_regs(ZydisRegister name)
{
#define AT(field) offsetof(struct pt_regs, field)
    static const uint8_t places[] = {AT(rax), AT(rcx), AT(rdx), AT(rbx), AT(rsp), AT(rbp),
                                     AT(rsi), AT(rdi), AT(r8),  AT(r9),  AT(r10), AT(r11),
                                     AT(r12), AT(r13), AT(r14), AT(r15)};
#undef AT
    return name == ZYDIS_REGISTER_NONE ? -1 : places[name - ZYDIS_REGISTER_RAX];
}

/* Which register holds the result when the straight code before step `ret` is entered at
 * `address`; -1 if it is computed later. */
static int locate_result(const struct function *function, uint64_t address, unsigned ret)
{
    ZydisRegister holder = ZYDIS_REGISTER_RAX;

    while (holder != ZYDIS_REGISTER_NONE && ret && step_at(function, --ret)->address >= address)
        if (step_at(function, ret)->writes & REGISTER_BIT(holder))
            holder = step_at(function, ret)->copies;
    return place_in_pt_regs(holder);
}

static bool add_jump(const struct function *function, const struct step *jump, uint8_t condition,
                     uint64_t landing, unsigned ret, enum result_need need, GArray *exits)
{
    const int result = need == RESULT_NEEDED ? locate_result(function, landing, ret) : 0;
    const struct exit_site site = {jump->address, condition, result};

    /* One site cannot count both ways of a branch. */
    for (unsigned i = 0; i < exits->len; i++)
        if (g_array_index(exits, struct exit_site, i).address == jump->address)
            return false;
    g_array_append_val(exits, site);
    return jump->emulated && result >= 0;
}

/* Adds the jumps that lead into the straight code before a `ret`. False unless every path has one,
 * and is sure to be known. */
static bool add_last_jumps(const struct function *function, unsigned ret, enum result_need need,
                           GArray *exits)
{
    unsigned first = ret;

    while (first && step_at(function, first - 1)->flow == FLOW_STRAIGHT)
        first--;
    if (first < 2 || ret - first > MAX_STRAIGHT_STEPS)
        return false;

    const uint64_t start = step_at(function, first)->address, end = step_at(function, ret)->address;
    const struct step *before = step_at(function, first - 1);
    const bool guarded = before->flow == FLOW_BRANCH && step_at(function, first - 2)->reads_guard;
    /* A jump table may lead anywhere but past the stack protector's check. */
    if (before->flow == FLOW_CALL || (function->jumps_indirectly && !guarded))
        return false;
    if (before->flow == FLOW_BRANCH &&
        !add_jump(function, before, CONDITION_IF(before->condition ^ 1), start, ret, need, exits))
        return false;
    for (unsigned i = 0; i < function->jumps->len; i++) {
        const struct step *jump = jump_at(function, i);
        const uint8_t taken =
            jump->flow == FLOW_BRANCH ? CONDITION_IF(jump->condition) : CONDITION_ALWAYS;
        if (jump->target >= start && jump->target <= end &&
            !add_jump(function, jump, taken, jump->target, ret, need, exits))
            return false;
    }
    return before->flow == FLOW_BRANCH || is_jumped_into(function, start, end);
}

static bool uses_address(const GArray *exits, unsigned from, uint64_t address)
{
    for (unsigned i = from; i < exits->len; i++)
        if (g_array_index(exits, struct exit_site, i).address == address)
            return true;
    return false;
}

static void find_exits(const struct function *function, enum result_need need,
                       struct function_sites *sites)
{
    for (unsigned i = 0; i < function->steps->len; i++) {
        const struct exit_site ret = {step_at(function, i)->address, CONDITION_ALWAYS,
                                      place_in_pt_regs(ZYDIS_REGISTER_RAX)};
        const unsigned known = sites->exits->len;

        if (step_at(function, i)->flow != FLOW_RETURN ||
            (add_last_jumps(function, i, need, sites->exits) &&
             !uses_address(sites->exits, known, sites->entry)))
            continue;
        g_array_set_size(sites->exits, known);
        g_array_append_val(sites->exits, ret);
    }
}

bool function_sites_find(const struct elf_file *file, uint64_t start, uint64_t size,
                         enum result_need need, struct function_sites *sites)
{
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct step));
    g_autoptr(GArray) jumps = g_array_new(false, false, sizeof(unsigned));
    struct function function = {.file = file, .steps = steps, .jumps = jumps};
    uint64_t unwound_start = start;

    *sites = (struct function_sites){.exits = g_array_new(false, false, sizeof(struct exit_site))};
    if (!size && !elf_function_bounds(file, start, &unwound_start, &size))
        return false;
    if (unwound_start != start || !add_part(&function, start, size) || !follow_jumps(&function))
        return false;
    sites->entry = find_entry(&function);
    sites->tail_calls = function.tail_calls;
    find_exits(&function, need, sites);
    return true;
}

void function_sites_clear(struct function_sites *sites)
{
    g_clear_pointer(&sites->exits, g_array_unref);
}
