#include "arch/frame_rules.h"

#include "arch/frame_table.h"
#include "arch/instruction.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

/* DWARF's numbers. */
enum { REGISTER_BP = 6, REGISTER_SP = 7, REGISTER_RETURN = 16 };
static const int kept_numbers[KEPT_REGISTERS] = {3, 12, 13, 14, 15};

#define LONGEST_CALL 8

struct frame_rules {
    const struct elf_file *file;
    struct frame_table *table;
};

struct frame_rules *frame_rules_read(const struct elf_file *file)
{
    struct frame_rules *rules = g_new(struct frame_rules, 1);

    *rules = (struct frame_rules){file, frame_table_open(file)};
    return rules;
}

void frame_rules_free(struct frame_rules *rules)
{
    frame_table_free(rules->table);
    g_free(rules);
}

static void read_cfa(Dwarf_Frame *frame, struct frame_rule *rule)
{
    Dwarf_Op *steps;
    size_t count;

    if (dwarf_frame_cfa(frame, &steps, &count))
        return;
    if (count == 1 && steps->atom == DW_OP_bregx) {
        rule->cfa = steps->number == REGISTER_SP   ? CFA_FROM_SP
                    : steps->number == REGISTER_BP ? CFA_FROM_BP
                                                   : CFA_UNKNOWN;
        rule->cfa_offset = (int32_t)steps->number2;
    } else if (count == 2 && steps[0].atom == DW_OP_breg6 && steps[1].atom == DW_OP_deref) {
        rule->cfa = CFA_SAVED_FROM_BP;
        rule->cfa_offset = (int32_t)steps->number;
    }
}

/* libdw starts every location with the CFA. It gives no steps for a register that is unchanged, and
 * then no array either, or for one that is undefined. */
static void read_registers(Dwarf_Frame *frame, struct frame_rule *rule)
{
    Dwarf_Op room[3], *steps;
    size_t count;

    if (!dwarf_frame_register(frame, REGISTER_RETURN, room, &steps, &count) && !count && steps)
        rule->cfa = CFA_NONE;
    if (dwarf_frame_register(frame, REGISTER_BP, room, &steps, &count))
        return;
    if (!count) {
        rule->bp = steps ? BP_UNKNOWN : BP_UNCHANGED;
    } else if (count == 2) {
        rule->bp = steps[1].atom == DW_OP_plus_uconst ? BP_SAVED_FROM_CFA
                   : steps[1].atom == DW_OP_breg6     ? BP_SAVED_FROM_BP
                                                      : BP_UNKNOWN;
        rule->bp_offset = (int32_t)steps[1].number;
    }
}

static uint8_t read_kept(Dwarf_Frame *frame, int number)
{
    Dwarf_Op room[3], *steps;
    size_t count;

    if (dwarf_frame_register(frame, number, room, &steps, &count))
        return KEPT_UNKNOWN;
    if (!count)
        return KEPT_UNCHANGED;
    if (count != 2 || steps[1].atom != DW_OP_plus_uconst || steps[1].number % sizeof(uint64_t))
        return KEPT_UNKNOWN;
    const uint64_t words = -steps[1].number / sizeof(uint64_t);
    return words && words < KEPT_UNKNOWN ? words : KEPT_UNKNOWN;
}

struct frame_rule frame_rule_at(const struct frame_rules *rules, uint64_t address)
{
    struct frame_rule rule = {0};
    Dwarf_Frame *frame = frame_table_find(rules->table, address);

    if (!frame)
        return rule;
    read_cfa(frame, &rule);
    read_registers(frame, &rule);
    for (unsigned i = 0; i < KEPT_REGISTERS; i++)
        rule.kept[i] = read_kept(frame, kept_numbers[i]);
    free(frame);
    return rule;
}

/* The direct form is tried first, since its last bytes may read as a shorter call. */
static bool find_call(const struct elf_file *file, uint64_t end, struct instruction *call)
{
    static const uint8_t sizes[] = {5, 2, 3, 4, 6, 7, LONGEST_CALL};
    uint8_t bytes[LONGEST_CALL];

    if (!elf_read(file, end - sizeof bytes, bytes, sizeof bytes))
        return false;
    for (const uint8_t *size = sizes; size < sizes + sizeof sizes; size++)
        if (instruction_decode(bytes + sizeof bytes - *size, *size, end - *size, call) &&
            call->is.mnemonic == ZYDIS_MNEMONIC_CALL && call->is.length == *size)
            return true;
    return false;
}

/* A stub that jumps to another file has rules of its own. */
static bool is_stub(const struct elf_file *file, uint64_t address)
{
    struct instruction first;

    if (instruction_read(file, address, &first) && first.is.mnemonic == ZYDIS_MNEMONIC_ENDBR64)
        address = instruction_end(&first);
    return instruction_read(file, address, &first) && first.is.mnemonic == ZYDIS_MNEMONIC_JMP;
}

struct frame_rule frame_rule_before(const struct frame_rules *rules, uint64_t address)
{
    struct instruction call;

    if (!find_call(rules->file, address, &call))
        return (struct frame_rule){0};
    struct frame_rule rule = frame_rule_at(rules, address - 1);
    const uint64_t callee = instruction_target(&call);

    rule.calls_known_code =
        callee && frame_rule_at(rules, callee).cfa != CFA_UNKNOWN && !is_stub(rules->file, callee);
    return rule;
}
