#include "arch/function_sites.h"

#include "arch/function_code.h"
#include "common/shared.h"
#include "target/symbols.h"

#define MAX_STRAIGHT_INSNS 64
#define MAX_EXITS 64 /* past this, each `ret` is probed itself, which keeps the search linear */
#define STACK_GUARD_OFFSET 0x28

/* The straight code that ends in a `ret`. */
struct ending {
    const struct function_code *code;
    const struct instruction_flow *first, *ret;
    enum result_need need;
};

static bool is_emulated_jump(const struct instruction_flow *insn)
{
    return insn->target && (insn->flow != INSN_BRANCH || insn->condition >= 0);
}

static uint8_t when_taken(const struct instruction_flow *jump)
{
    return jump->flow == INSN_BRANCH ? CONDITION_IF(jump->condition & 0xf) : CONDITION_ALWAYS;
}

static bool is_jumped_into(const struct function_code *code, uint64_t first, uint64_t last)
{
    for (unsigned i = 0; i < code->jumps->len; i++)
        if (insn_at(code->jumps, i)->target >= first && insn_at(code->jumps, i)->target <= last)
            return true;
    return false;
}

static uint64_t find_entry(const struct function_code *code)
{
    const uint32_t needed = REGISTER_BIT(ZYDIS_REGISTER_RSP) | REGISTER_BIT(ZYDIS_REGISTER_RDI) |
                            REGISTER_BIT(ZYDIS_REGISTER_RSI) | REGISTER_BIT(ZYDIS_REGISTER_RDX) |
                            REGISTER_BIT(ZYDIS_REGISTER_RCX) | REGISTER_BIT(ZYDIS_REGISTER_R8) |
                            REGISTER_BIT(ZYDIS_REGISTER_R9);
    const uint64_t start = code->parts[0].start;
    struct instruction instruction;

    for (unsigned i = 0; i < code->insns->len && i < MAX_STRAIGHT_INSNS; i++) {
        const struct instruction_flow *insn = insn_at(code->insns, i);
        function_code_decode(code, insn, &instruction);
        const bool pushes_register = instruction.is.mnemonic == ZYDIS_MNEMONIC_PUSH &&
                                     instruction.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER;
        if ((pushes_register || is_emulated_jump(insn)) &&
            !is_jumped_into(code, start + 1, insn->address))
            return insn->address;
        if (insn->flow != INSN_STRAIGHT || instruction_writes(&instruction) & needed)
            break;
    }
    return start;
}

/* Which register holds the result when the ending is entered at `address`; -1 if it is computed
 * later. */
static int locate_result(const struct ending *ending, uint64_t address)
{
    ZydisRegister holder = ZYDIS_REGISTER_RAX;
    struct instruction instruction;
    const ZydisDecodedOperand *from = &instruction.operands[1];

    for (const struct instruction_flow *insn = ending->ret - 1;
         ending->need == RESULT_NEEDED && insn >= ending->first && insn->address >= address;
         insn--) {
        function_code_decode(ending->code, insn, &instruction);
        if (!(instruction_writes(&instruction) & REGISTER_BIT(holder)))
            continue;
        if (instruction.is.mnemonic != ZYDIS_MNEMONIC_MOV ||
            from->type != ZYDIS_OPERAND_TYPE_REGISTER || from->size < 32)
            return -1;
        holder = whole_register(from->reg.value);
    }
    return place_in_pt_regs(holder);
}

static bool uses_address(const GArray *exits, uint64_t address)
{
    for (unsigned i = 0; i < exits->len; i++)
        if (g_array_index(exits, struct exit_site, i).address == address)
            return true;
    return false;
}

/* Adds an exit site at `address`, from which the ending is entered at `landing`. */
static bool add_way_in(const struct ending *ending, uint64_t address, uint8_t condition,
                       uint64_t landing, struct function_sites *sites)
{
    const int result = locate_result(ending, landing);
    const struct exit_site site = {address, condition, .result = result};

    /* One site cannot count both ways of a branch, or be the entry too. */
    if (result < 0 || address == sites->entry || sites->exits->len >= MAX_EXITS ||
        uses_address(sites->exits, address))
        return false;
    g_array_append_val(sites->exits, site);
    return true;
}

static bool checks_stack_guard(const struct function_code *code,
                               const struct instruction_flow *branch)
{
    struct instruction instruction;
    const ZydisDecodedOperand *operand = &instruction.operands[1];

    if (branch->flow != INSN_BRANCH)
        return false;
    function_code_decode(code, branch - 1, &instruction);
    return instruction.is.operand_count_visible == 2 &&
           operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           operand->mem.segment == ZYDIS_REGISTER_FS &&
           operand->mem.disp.value == STACK_GUARD_OFFSET;
}

char *plt_stub_name(const struct elf_file *file, uint64_t address)
{
    struct instruction stub;
    ZyanU64 slot;

    if (!address || !instruction_read(file, address, &stub) ||
        (stub.is.mnemonic == ZYDIS_MNEMONIC_ENDBR64 &&
         !instruction_read(file, instruction_end(&stub), &stub)) ||
        stub.is.mnemonic != ZYDIS_MNEMONIC_JMP ||
        ZYAN_FAILED(ZydisCalcAbsoluteAddress(&stub.is, &stub.operands[0], stub.address, &slot)))
        return NULL;
    return symbol_of_plt_slot(file, slot);
}

static bool calls_free(const struct function_code *code, const struct instruction_flow *call)
{
    g_autofree char *name = plt_stub_name(code->file, call->target);

    return name && (g_str_equal(name, "free") || g_str_has_prefix(name, "_ZdlPv"));
}

static bool is_bypassed(const struct function_code *code, uint64_t branch, uint64_t end)
{
    for (unsigned i = 0; i < code->jumps->len; i++) {
        const struct instruction_flow *jump = insn_at(code->jumps, i);
        if (jump->target > branch && jump->target <= end &&
            (jump->address < branch || jump->address > end))
            return true;
    }
    return false;
}

/* For an ending that follows a call of free(): finds the last branch that every path to the `ret`
 * goes through, if it decides only whether that call is made. */
static const struct instruction_flow *find_last_choice(const struct ending *ending)
{
    const struct instruction_flow *lowest = insn_at(ending->code->insns, 0);
    const uint64_t end = ending->ret->address;

    for (const struct instruction_flow *insn = ending->first - 2;
         insn > lowest && ending->ret - insn <= MAX_STRAIGHT_INSNS; insn--) {
        if (insn->flow == INSN_STRAIGHT)
            continue;
        if (insn->flow != INSN_BRANCH || !is_emulated_jump(insn) || insn->target <= insn->address ||
            insn->target > end)
            break;
        if (!is_bypassed(ending->code, insn->address, end))
            return insn;
    }
    return NULL;
}

/* Adds a site for the path that enters the ending by returning from a call, and so has no last
 * jump. Destructors often leave a rare call to free a buffer, and that call can stand for the exit.
 * After any other call the next instruction is probed. That is single-stepped, but the other paths
 * stay cheap. */
static bool add_way_from_call(const struct ending *ending, bool frees, struct function_sites *sites)
{
    const uint64_t start = ending->first->address;
    struct instruction next;

    if (frees)
        return add_way_in(ending, ending->first[-1].address, CONDITION_ALWAYS, start, sites);
    function_code_decode(ending->code, ending->first, &next);
    return next.is.mnemonic == ZYDIS_MNEMONIC_MOV &&
           !(next.is.attributes & ZYDIS_ATTRIB_HAS_SEGMENT) &&
           !is_jumped_into(ending->code, start, start) &&
           add_way_in(ending, start, CONDITION_ALWAYS, start, sites);
}

/* Adds a site for every path into the ending. False if one can have none, or some path may be
 * unknown. */
static bool add_ways_in(const struct ending *ending, struct function_sites *sites)
{
    const struct function_code *code = ending->code;
    const struct instruction_flow *before = ending->first - 1;
    const uint64_t start = ending->first->address, end = ending->ret->address;
    const unsigned known = sites->exits->len;

    /* A jump table may lead anywhere but past the stack protector's check. */
    if (known >= MAX_EXITS || (code->has_jump_table && !checks_stack_guard(code, before)))
        return false;

    const bool frees =
        before->flow == INSN_CALL && ending->need == RESULT_UNUSED && calls_free(code, before);
    const struct instruction_flow *choice = frees ? find_last_choice(ending) : NULL;
    if (choice) /* one site in place of three, in nearly all operations of a large library */
        return add_way_in(ending, choice->address, CONDITION_ALWAYS, start, sites);
    if (before->flow == INSN_CALL && !add_way_from_call(ending, frees, sites))
        return false;
    if (before->flow == INSN_BRANCH &&
        !(is_emulated_jump(before) &&
          add_way_in(ending, before->address, when_taken(before) ^ 1, start, sites)))
        return false;
    for (unsigned i = 0; i < code->jumps->len; i++) {
        const struct instruction_flow *jump = insn_at(code->jumps, i);
        if (jump->target >= start && jump->target <= end &&
            !(is_emulated_jump(jump) &&
              add_way_in(ending, jump->address, when_taken(jump), jump->target, sites)))
            return false;
    }
    return sites->exits->len > known;
}

void function_sites_add_before(const struct function_code *code, const struct instruction_flow *ret,
                               enum result_need need, struct function_sites *sites)
{
    const struct exit_site itself = {ret->address, CONDITION_ALWAYS,
                                     .result = place_in_pt_regs(ZYDIS_REGISTER_RAX)};
    const struct instruction_flow *lowest = insn_at(code->insns, 0);
    const unsigned known = sites->exits->len;
    struct ending ending = {code, ret, ret, need};

    while (ending.first > lowest && ending.first[-1].flow == INSN_STRAIGHT)
        ending.first--;
    if (need != STACK_POINTER_NEEDED && ending.first - lowest >= 2 &&
        ret - ending.first <= MAX_STRAIGHT_INSNS && add_ways_in(&ending, sites))
        return;
    g_array_set_size(sites->exits, known);
    g_array_append_val(sites->exits, itself);
}

bool function_sites_find(const struct elf_file *file, uint64_t start, uint64_t size,
                         enum result_need need, struct function_sites *sites)
{
    g_auto(FunctionCode) code;

    *sites =
        (struct function_sites){.exits = g_array_new(false, false, sizeof(struct exit_site)),
                                .tail_exits = g_array_new(false, false, sizeof(struct exit_site))};
    if (!function_code_read(&code, file, start, size))
        return false;
    sites->entry = find_entry(&code);
    for (unsigned i = 0; i < code.insns->len; i++)
        if (insn_at(code.insns, i)->flow == INSN_RETURN)
            function_sites_add_before(&code, insn_at(code.insns, i), need, sites);
    for (unsigned i = 0; i < code.tail_calls->len; i++) {
        const struct instruction_flow *jump = insn_at(code.tail_calls, i);
        const struct exit_site site = {jump->address, when_taken(jump), .callee = jump->target};
        g_array_append_val(sites->tail_exits, site);
    }
    sites->tail_calls = sites->tail_exits->len;
    return true;
}

void function_sites_clear(struct function_sites *sites)
{
    g_clear_pointer(&sites->exits, g_array_unref);
    g_clear_pointer(&sites->tail_exits, g_array_unref);
}
