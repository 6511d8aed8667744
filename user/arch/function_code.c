#include "arch/function_code.h"

#include <stdlib.h>

#define MAX_FUNCTION_BYTES (1 << 20)
#define MAX_EPILOGUE_INSNS 64

#define STACK REGISTER_BIT(ZYDIS_REGISTER_RSP)
#define CALLEE_SAVED \
    (REGISTER_BIT(ZYDIS_REGISTER_RBX) | REGISTER_BIT(ZYDIS_REGISTER_RBP) | \
     REGISTER_BIT(ZYDIS_REGISTER_R12) | REGISTER_BIT(ZYDIS_REGISTER_R13) | \
     REGISTER_BIT(ZYDIS_REGISTER_R14) | REGISTER_BIT(ZYDIS_REGISTER_R15))

static bool add_part(struct function_code *code, uint64_t start, uint64_t size)
{
    const unsigned known = code->insns->len;

    if (code->part_count == MAX_PARTS || !size || size > MAX_FUNCTION_BYTES ||
        !elf_offset_of(code->file, start, PF_X))
        return false;
    uint8_t *bytes = g_malloc(size);
    code->parts[code->part_count++] = (typeof(code->parts[0])){start, size, bytes};
    if (!elf_read(code->file, start, bytes, size))
        return false;
    g_array_set_size(code->insns, known + size);
    const size_t count = instruction_flow_decode(bytes, size, start, insn_at(code->insns, known));
    g_array_set_size(code->insns, known + count);
    return count;
}

static int part_holding(const struct function_code *code, uint64_t address)
{
    int part = (int)code->part_count - 1;

    while (part >= 0 && address - code->parts[part].start >= code->parts[part].size)
        part--;
    return part;
}

void function_code_decode(const struct function_code *code, const struct instruction_flow *insn,
                          struct instruction *instruction)
{
    const typeof(code->parts[0]) *part = &code->parts[part_holding(code, insn->address)];
    const uint64_t at = insn->address - part->start;

    instruction_decode(part->bytes + at, part->size - at, insn->address, instruction);
}

static int compare_with_insn(const void *address, const void *insn)
{
    const uint64_t left = *(const uint64_t *)address;
    const uint64_t right = ((const struct instruction_flow *)insn)->address;

    return (left > right) - (left < right);
}

/* Marks the instructions that run before the stack pointer moves, by following every path from the
 * entry. Only the main part has been read so far. True if some path begins its frame by saving a
 * register. */
static bool mark_frameless(struct function_code *code)
{
    struct instruction_flow *first = insn_at(code->insns, 0), *end = first + code->insns->len;
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    struct instruction instruction;
    bool saves_registers = false;

    g_ptr_array_add(pending, first);
    while (pending->len) {
        struct instruction_flow *insn = g_ptr_array_steal_index(pending, pending->len - 1);
        if (!insn || insn == end || insn->frameless)
            continue;
        insn->frameless = true;
        function_code_decode(code, insn, &instruction);
        saves_registers |= instruction.is.mnemonic == ZYDIS_MNEMONIC_PUSH &&
                           instruction.operands[0].reg.value != ZYDIS_REGISTER_RAX;
        if (instruction_writes(&instruction) & STACK)
            continue;
        if (insn->target)
            g_ptr_array_add(pending, bsearch(&insn->target, first, code->insns->len, sizeof *insn,
                                             compare_with_insn));
        if (insn->flow == INSN_STRAIGHT || insn->flow == INSN_BRANCH)
            g_ptr_array_add(pending, insn + 1);
    }
    return saves_registers;
}

/* Whether the straight code before a jump takes the frame down. Dropping the arguments of a call
 * looks alike, but restores no register. */
static bool follows_epilogue(const struct function_code *code, unsigned jump, bool saves_registers)
{
    struct instruction instruction;

    for (unsigned i = jump; i-- && jump - i < MAX_EPILOGUE_INSNS;) {
        if (insn_at(code->insns, i)->flow != INSN_STRAIGHT)
            break;
        function_code_decode(code, insn_at(code->insns, i), &instruction);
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
    const unsigned known_insns = code->insns->len, known_parts = code->part_count;
    bool leaves = code->tail_calls->len >= MAX_PARTS || !add_part_around(code, address);

    for (unsigned i = known_insns; i < code->insns->len && !leaves; i++) {
        const struct instruction_flow *insn = insn_at(code->insns, i);
        leaves = insn->flow == INSN_RETURN || insn->flow == INSN_INDIRECT ||
                 (insn->flow != INSN_CALL && insn->target && part_holding(code, insn->target) < 0);
    }
    if (!leaves)
        return true;
    while (code->part_count > known_parts)
        g_free(code->parts[--code->part_count].bytes);
    g_array_set_size(code->insns, known_insns);
    return false;
}

/* Sorts out the jumps, and follows those that lead to cold parts. */
static bool follow_jumps(struct function_code *code)
{
    const bool saves_registers = mark_frameless(code);

    for (unsigned i = 0; i < code->insns->len; i++) {
        const struct instruction_flow insn = *insn_at(code->insns, i);
        const bool direct = insn.flow == INSN_JUMP || insn.flow == INSN_BRANCH;

        if (!direct && insn.flow != INSN_INDIRECT)
            continue;
        const bool inside =
            direct && (part_holding(code, insn.target) >= 0 ||
                       (insn.frameless && add_part_unless_it_leaves(code, insn.target)));
        if (!inside && (insn.frameless || follows_epilogue(code, i, saves_registers)))
            g_array_append_val(code->tail_calls, insn);
        else if (!direct)
            code->has_jump_table = true;
        else if (inside || add_part_around(code, insn.target))
            g_array_append_val(code->jumps, insn);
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
    g_array_unref(code->insns);
    g_array_unref(code->jumps);
    g_array_unref(code->tail_calls);
}
