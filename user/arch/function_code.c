#include "arch/function_code.h"

#include <stdlib.h>

#define MAX_FUNCTION_BYTES (1 << 20)
#define MAX_EPILOGUE_STEPS 64

#define STACK REGISTER_BIT(ZYDIS_REGISTER_RSP)
#define CALLEE_SAVED \
    (REGISTER_BIT(ZYDIS_REGISTER_RBX) | REGISTER_BIT(ZYDIS_REGISTER_RBP) | \
     REGISTER_BIT(ZYDIS_REGISTER_R12) | REGISTER_BIT(ZYDIS_REGISTER_R13) | \
     REGISTER_BIT(ZYDIS_REGISTER_R14) | REGISTER_BIT(ZYDIS_REGISTER_R15))

static bool add_part(struct function_code *code, uint64_t start, uint64_t size)
{
    const unsigned known = code->steps->len;

    if (code->part_count == MAX_PARTS || !size || size > MAX_FUNCTION_BYTES ||
        !elf_offset_of(code->file, start, PF_X))
        return false;
    uint8_t *bytes = g_malloc(size);
    code->parts[code->part_count++] = (typeof(code->parts[0])){start, size, bytes};
    if (!elf_read(code->file, start, bytes, size))
        return false;
    g_array_set_size(code->steps, known + size);
    const size_t count = code_steps_decode(bytes, size, start, step_in(code->steps, known));
    g_array_set_size(code->steps, known + count);
    return count;
}

static int part_holding(const struct function_code *code, uint64_t address)
{
    int part = (int)code->part_count - 1;

    while (part >= 0 && address - code->parts[part].start >= code->parts[part].size)
        part--;
    return part;
}

void function_code_decode(const struct function_code *code, const struct instruction_flow *step,
                          struct instruction *instruction)
{
    const typeof(code->parts[0]) *part = &code->parts[part_holding(code, step->address)];
    const uint64_t at = step->address - part->start;

    instruction_decode(part->bytes + at, part->size - at, step->address, instruction);
}

static int compare_with_step(const void *address, const void *step)
{
    const uint64_t left = *(const uint64_t *)address;
    const uint64_t right = ((const struct instruction_flow *)step)->address;

    return (left > right) - (left < right);
}

/* Follows every path from the entry until it moves the stack pointer. Only the main part has been
 * read. Tells whether a path begins its frame by saving a register. */
static bool mark_frameless(struct function_code *code)
{
    struct instruction_flow *first = step_in(code->steps, 0), *end = first + code->steps->len;
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    struct instruction instruction;
    bool saves_registers = false;

    g_ptr_array_add(pending, first);
    while (pending->len) {
        struct instruction_flow *step = g_ptr_array_steal_index(pending, pending->len - 1);
        if (!step || step == end || step->frameless)
            continue;
        step->frameless = true;
        function_code_decode(code, step, &instruction);
        saves_registers |= instruction.is.mnemonic == ZYDIS_MNEMONIC_PUSH &&
                           instruction.operands[0].reg.value != ZYDIS_REGISTER_RAX;
        if (instruction_writes(&instruction) & STACK)
            continue;
        if (step->target)
            g_ptr_array_add(pending, bsearch(&step->target, first, code->steps->len, sizeof *step,
                                             compare_with_step));
        if (step->flow == STEP_STRAIGHT || step->flow == STEP_BRANCH)
            g_ptr_array_add(pending, step + 1);
    }
    return saves_registers;
}

/* Whether the straight code before a jump takes the frame down. Dropping the arguments of a call
 * looks alike, but restores no register. */
static bool follows_epilogue(const struct function_code *code, unsigned jump, bool saves_registers)
{
    struct instruction instruction;

    for (unsigned i = jump; i-- && jump - i < MAX_EPILOGUE_STEPS;) {
        if (step_in(code->steps, i)->flow != STEP_STRAIGHT)
            break;
        function_code_decode(code, step_in(code->steps, i), &instruction);
        const uint32_t writes = instruction_writes(&instruction);
        const ZydisMnemonic mnemonic = instruction.is.mnemonic;
        const int64_t amount = instruction.is.raw.imm[0].value.s;
        if (!(writes & STACK))
            continue;
        if (saves_registers)
            return writes & CALLEE_SAVED;
        return mnemonic == ZYDIS_MNEMONIC_POP || (mnemonic == ZYDIS_MNEMONIC_ADD && amount > 0) ||
               (mnemonic == ZYDIS_MNEMONIC_SUB && amount < 0);
    }
    return false;
}

static bool add_part_around(struct function_code *code, uint64_t address)
{
    uint64_t start, size;

    return elf_function_bounds(code->file, address, &start, &size) && add_part(code, start, size);
}

/* A jump made without a frame may still lead to a cold part: one that only throws or comes back. */
static bool add_part_unless_it_leaves(struct function_code *code, uint64_t address)
{
    const unsigned known_steps = code->steps->len, known_parts = code->part_count;
    bool leaves = code->tail_calls->len >= MAX_PARTS || !add_part_around(code, address);

    for (unsigned i = known_steps; i < code->steps->len && !leaves; i++) {
        const struct instruction_flow *step = step_in(code->steps, i);
        leaves = step->flow == STEP_RETURN || step->flow == STEP_INDIRECT ||
                 (step->flow != STEP_CALL && step->target && part_holding(code, step->target) < 0);
    }
    if (!leaves)
        return true;
    while (code->part_count > known_parts)
        g_free(code->parts[--code->part_count].bytes);
    g_array_set_size(code->steps, known_steps);
    return false;
}

/* Sorts out the jumps, and follows those that lead to cold parts. */
static bool follow_jumps(struct function_code *code)
{
    const bool saves_registers = mark_frameless(code);

    for (unsigned i = 0; i < code->steps->len; i++) {
        const struct instruction_flow step = *step_in(code->steps, i);
        const bool direct = step.flow == STEP_JUMP || step.flow == STEP_BRANCH;

        if (!direct && step.flow != STEP_INDIRECT)
            continue;
        const bool inside =
            direct && (part_holding(code, step.target) >= 0 ||
                       (step.frameless && add_part_unless_it_leaves(code, step.target)));
        if (!inside && (step.frameless || follows_epilogue(code, i, saves_registers)))
            g_array_append_val(code->tail_calls, step);
        else if (!direct)
            code->has_jump_table = true;
        else if (inside || add_part_around(code, step.target))
            g_array_append_val(code->jumps, step);
        else
            return false;
    }
    return true;
}

bool function_code_read(struct function_code *code, const struct elf_file *file, uint64_t start,
                        uint64_t size)
{
    uint64_t unwound_start = start;

    *code = (struct function_code){file, g_array_new(false, false, sizeof(struct instruction_flow)),
                                   g_array_new(false, false, sizeof(struct instruction_flow)),
                                   .tail_calls =
                                       g_array_new(false, false, sizeof(struct instruction_flow))};
    if (!size && !elf_function_bounds(file, start, &unwound_start, &size))
        return false;
    return unwound_start == start && add_part(code, start, size) && follow_jumps(code);
}

void function_code_clear(struct function_code *code)
{
    for (unsigned i = 0; i < code->part_count; i++)
        g_free(code->parts[i].bytes);
    g_array_unref(code->steps);
    g_array_unref(code->jumps);
    g_array_unref(code->tail_calls);
}
