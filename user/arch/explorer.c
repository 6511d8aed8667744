#include "arch/explorer.h"

#include "arch/evaluator_state.h"

#include <string.h>

#define MAX_INSTRUCTIONS 6000 /* of all paths together */
#define MAX_PATHS 32
#define MAX_STORES 4096
#define STAND_IN_STACK UINT64_C(0x7fff5e0000000000)
#define FRAME_REACH (1 << 20)
#define OUTPUT_BYTES 32 /* that a skipped call may write through a pointer into the stack */

/* A path's registers are numbered: the general ones, the vectors, and one for all others. */
enum { FIRST_VECTOR = 16, OTHER_REGISTER = 32, REGISTER_COUNT };
#define NUMBER(name) (ZYDIS_REGISTER_##name - ZYDIS_REGISTER_RAX)

static const int argument_registers[EVALUATOR_ARGUMENTS] = {NUMBER(RDI), NUMBER(RSI), NUMBER(RDX),
                                                            NUMBER(RCX), NUMBER(R8),  NUMBER(R9)};
static const int saved_registers[SAVED_REGISTER_COUNT] = {NUMBER(RBX), NUMBER(RBP), NUMBER(R12),
                                                          NUMBER(R13), NUMBER(R14), NUMBER(R15)};

struct path {
    const struct exploration *exploration;
    struct machine machine;
    struct evaluation memory;
    GArray *stores;
    bool is_known[REGISTER_COUNT], has_flags;
    uint64_t origins[REGISTER_COUNT];
    unsigned calls, depth;
    bool is_jump; /* the call in hand is one, so a return address is on the stack already */
    struct path_value outcome; /* of the instruction in hand; its value is unused */
};

enum progress { GOES_ON, FORKS, PATH_ENDS, ALL_END };

static int number_of(ZydisRegister name)
{
    const ZydisRegister whole = whole_register(name);

    if (ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64)
        return (int)(whole - ZYDIS_REGISTER_RAX);
    return whole >= ZYDIS_REGISTER_ZMM0 && whole <= ZYDIS_REGISTER_ZMM15
               ? FIRST_VECTOR + (int)(whole - ZYDIS_REGISTER_ZMM0)
               : OTHER_REGISTER;
}

static struct path_value get_register(const struct path *path, int number)
{
    return (struct path_value){path->is_known[number],
                               path->is_known[number] ? path->machine.registers[number] : 0,
                               path->origins[number]};
}

static void set_register(struct path *path, int number, struct path_value value)
{
    path->is_known[number] = value.is_known;
    path->origins[number] = value.origin;
    if (number < FIRST_VECTOR)
        path->machine.registers[number] = value.value;
}

static struct path_value known(uint64_t value)
{
    return (struct path_value){true, value, 0};
}

static void store(struct path *path, uint64_t address, size_t size, struct path_value value)
{
    g_array_append_vals(path->stores, &(struct path_store){address, size, value}, 1);
}

static bool read_initial(const struct path *path, uint64_t address, void *bytes, size_t size)
{
    const struct exploration *exploration = path->exploration;
    const struct elf_file *file = path->machine.evaluator->file;
    const uint64_t in_file = address - exploration->load_address;

    return (exploration->read && exploration->read(address, bytes, size, exploration->context)) ||
           (!elf_offset_of(file, in_file, PF_W) && elf_read(file, in_file, bytes, size));
}

struct path_value path_load(struct path *path, uint64_t address, size_t size)
{
    uint64_t value = 0;
    unsigned known_bytes = read_initial(path, address, &value, size) ? 0xff : 0;
    uint64_t origin = address;

    for (unsigned i = 0; i < path->stores->len; i++) {
        const struct path_store *each = &g_array_index(path->stores, struct path_store, i);
        if (each->address - address >= size && address - each->address >= each->size)
            continue;
        origin = each->address == address ? each->stored.origin : 0;
        for (size_t byte = 0; byte < size; byte++) {
            const uint64_t offset = address + byte - each->address;
            if (offset >= each->size)
                continue;
            known_bytes = (known_bytes & ~(1U << byte)) | each->stored.is_known << byte;
            ((uint8_t *)&value)[byte] = each->stored.value >> offset % sizeof value * 8;
        }
    }
    return ~known_bytes & ((1U << size) - 1) ? (struct path_value){.origin = origin} : known(value);
}

static bool read_words(uint64_t address, void *bytes, size_t size, void *context)
{
    struct path *path = context;

    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        const size_t part = MIN(size - done, sizeof(uint64_t));
        const struct path_value word = path_load(path, address + done, part);
        memcpy((char *)bytes + done, &word.value, part);
        if (!word.is_known)
            path->outcome = word;
    }
    return true;
}

static bool write_words(uint64_t address, const void *bytes, size_t size, void *context)
{
    struct path *path = context;

    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        const size_t part = MIN(size - done, sizeof(uint64_t));
        struct path_value word = {path->outcome.is_known, 0, path->outcome.origin};
        memcpy(&word.value, (const char *)bytes + done, part);
        store(path, address + done, part, word);
    }
    return path->stores->len < MAX_STORES;
}

struct path_value path_argument(struct path *path, unsigned index)
{
    return index < EVALUATOR_ARGUMENTS
               ? get_register(path, argument_registers[index])
               : path_load(path,
                           path->machine.registers[NUMBER(RSP)] +
                               sizeof(uint64_t) * (index - EVALUATOR_ARGUMENTS + path->is_jump),
                           sizeof(uint64_t));
}

const GArray *path_stores(const struct path *path)
{
    return path->stores;
}

static bool has_address(const struct path *path, const ZydisDecodedOperand *operand)
{
    const ZydisRegister base = operand->mem.base, index = operand->mem.index;

    return (!base || base == ZYDIS_REGISTER_RIP || path->is_known[number_of(base)]) &&
           (!index || path->is_known[number_of(index)]);
}

/* The instruction pointer and the flags are operands too, but are followed apart. */
static bool is_data_register(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operand->reg.value != ZYDIS_REGISTER_RIP && operand->reg.value != ZYDIS_REGISTER_RFLAGS;
}

static bool clears_register(const struct instruction *instruction)
{
    const ZydisMnemonic mnemonic = instruction->is.mnemonic;
    const ZydisDecodedOperand *operands = instruction->operands;

    return (mnemonic == ZYDIS_MNEMONIC_XOR || mnemonic == ZYDIS_MNEMONIC_PXOR ||
            mnemonic == ZYDIS_MNEMONIC_XORPS) &&
           is_data_register(&operands[0]) && is_data_register(&operands[1]) &&
           operands[0].reg.value == operands[1].reg.value;
}

/* Whether the registers and flags that the instruction uses are known. */
static struct path_value judge_inputs(const struct path *path)
{
    const struct instruction *instruction = &path->machine.instruction;
    /* The calling convention keeps the direction flag clear. */
    const bool tests_flags = instruction->is.cpu_flags->tested & ~ZYDIS_CPUFLAG_DF;
    struct path_value inputs = {.is_known = path->has_flags || !tests_flags};

    for (unsigned i = 0; i < instruction->is.operand_count && !clears_register(instruction); i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !has_address(path, operand))
            return (struct path_value){0};
        if (!is_data_register(operand))
            continue;
        const int number = number_of(operand->reg.value);
        /* After a write to a general register's low byte, compiled code ignores what was above. */
        const bool is_used = operand->actions != ZYDIS_OPERAND_ACTION_WRITE ||
                             instruction->is.mnemonic == ZYDIS_MNEMONIC_MOVHPS;
        if (is_used && !path->is_known[number])
            inputs = (struct path_value){.origin = path->origins[number]};
    }
    return inputs;
}

static void mark_outputs(struct path *path, bool was_executed)
{
    const struct instruction *instruction = &path->machine.instruction;
    const ZydisAccessedFlags *flags = instruction->is.cpu_flags;

    for (unsigned i = 0; i < instruction->is.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !was_executed &&
            has_address(path, operand))
            store(path, machine_address(&path->machine, operand), operand->size / 8, path->outcome);
        if (!is_data_register(operand))
            continue;
        const int number = number_of(operand->reg.value);
        if (number != OTHER_REGISTER && !(number == NUMBER(RSP) && was_executed)) {
            path->is_known[number] = path->outcome.is_known;
            path->origins[number] = path->outcome.origin;
        }
    }
    if (flags->modified | flags->set_0 | flags->set_1 | flags->undefined)
        path->has_flags = path->outcome.is_known;
}

static void compute(struct path *path)
{
    struct machine *machine = &path->machine;
    const ZydisMnemonic mnemonic = machine->instruction.is.mnemonic;

    path->outcome = judge_inputs(path);
    const bool executes = path->outcome.is_known || mnemonic == ZYDIS_MNEMONIC_PUSH;
    if (executes)
        machine_execute(machine);
    if (machine->failed)
        path->outcome = (struct path_value){0};
    if (mnemonic != ZYDIS_MNEMONIC_MOV && mnemonic != ZYDIS_MNEMONIC_PUSH)
        path->outcome.origin = 0;
    mark_outputs(path, executes && !machine->failed);
}

/* Where a call or a jump leads; 0 if that is unknown. */
static uint64_t destination(struct path *path)
{
    uint64_t target = instruction_target(&path->machine.instruction);

    if (target)
        return target;
    path->outcome = judge_inputs(path);
    if (path->outcome.is_known)
        target = machine_get(&path->machine, 0);
    const uint64_t in_file = target - path->exploration->load_address;
    return path->outcome.is_known && elf_offset_of(path->machine.evaluator->file, in_file, PF_X)
               ? target
               : 0;
}

static bool is_preserved(int number)
{
    for (unsigned i = 0; i < SAVED_REGISTER_COUNT; i++)
        if (saved_registers[i] == number)
            return true;
    return number == NUMBER(RSP);
}

static void skip_call(struct path *path, struct path_value result)
{
    const struct path_value first = path_argument(path, 0);

    for (unsigned i = 0; i < EVALUATOR_ARGUMENTS; i++) {
        const struct path_value pointer = path_argument(path, i);
        if (pointer.is_known && pointer.value - path->machine.registers[NUMBER(RSP)] < FRAME_REACH)
            store(path, pointer.value, OUTPUT_BYTES, (struct path_value){0});
    }
    for (int number = 0; number < REGISTER_COUNT; number++)
        if (!is_preserved(number))
            set_register(path, number, (struct path_value){0});
    result.origin = result.is_known ? 0 : first.value;
    set_register(path, NUMBER(RAX), result);
    path->has_flags = false;
}

static enum progress leave(struct path *path)
{
    const struct exploration *exploration = path->exploration;
    uint64_t *stack_pointer = &path->machine.registers[NUMBER(RSP)];

    if (!path->depth--)
        return exploration->at_return &&
                       exploration->at_return(path, get_register(path, NUMBER(RAX)),
                                              exploration->context)
                   ? ALL_END
                   : PATH_ENDS;
    path->machine.next = path_load(path, *stack_pointer, sizeof(uint64_t)).value;
    *stack_pointer += sizeof(uint64_t);
    return GOES_ON;
}

static enum progress call(struct path *path, bool is_jump)
{
    struct machine *machine = &path->machine;
    struct path_call made = {destination(path), machine->next, .number = path->calls++};

    path->is_jump = is_jump;
    const enum call_choice choice =
        path->exploration->at_call(path, &made, path->exploration->context);

    if (choice == CALL_END_PATH || choice == CALL_END_ALL)
        return choice == CALL_END_ALL ? ALL_END : PATH_ENDS;
    if (choice == CALL_SKIP || !made.callee) {
        skip_call(path, made.result);
        return is_jump ? leave(path) : GOES_ON;
    }
    store(path, machine->registers[NUMBER(RSP)] -= sizeof(uint64_t), sizeof(uint64_t),
          known(machine->next));
    machine->next = made.callee;
    path->depth++;
    return GOES_ON;
}

static enum progress step(struct path *path)
{
    struct machine *machine = &path->machine;
    const struct elf_file *file = machine->evaluator->file;
    const ZydisDecodedInstruction *is = &machine->instruction.is;
    const uint64_t in_file = machine->next - path->exploration->load_address;

    if (!path->is_known[NUMBER(RSP)] || path->stores->len >= MAX_STORES ||
        !elf_offset_of(file, in_file, PF_X) ||
        !instruction_read(file, in_file, &machine->instruction) ||
        is->mnemonic == ZYDIS_MNEMONIC_UD2 || is->mnemonic == ZYDIS_MNEMONIC_INT3)
        return PATH_ENDS;
    machine->instruction.address = machine->next;
    machine->next = instruction_end(&machine->instruction);
    machine->failed = false;
    switch (is->meta.category) {
    case ZYDIS_CATEGORY_CALL:
        return call(path, false);
    case ZYDIS_CATEGORY_RET:
        return leave(path);
    case ZYDIS_CATEGORY_UNCOND_BR:
        machine->next = destination(path);
        return machine->next ? GOES_ON : call(path, true);
    case ZYDIS_CATEGORY_COND_BR:
        if (path->has_flags)
            machine_execute(machine);
        return path->has_flags && !machine->failed ? GOES_ON : FORKS;
    default:
        compute(path);
        return GOES_ON;
    }
}

static struct path *path_copy(const struct path *original)
{
    struct path *path = g_memdup2(original, sizeof *path);

    path->stores = original->stores ? g_array_copy(original->stores)
                                    : g_array_new(false, false, sizeof(struct path_store));
    path->memory = (struct evaluation){.read = read_words, .write = write_words, .context = path};
    path->machine.evaluation = &path->memory;
    return path;
}

static void path_free(void *path)
{
    g_array_unref(((struct path *)path)->stores);
    g_free(path);
}

static struct path *first_path(struct evaluator *evaluator, const struct exploration *exploration)
{
    const uint64_t stack_pointer = exploration->stack_pointer ?: STAND_IN_STACK;
    struct path *path = path_copy(&(struct path){
        exploration, .machine = {.evaluator = evaluator, .next = exploration->start}});

    set_register(path, NUMBER(RSP), known(stack_pointer));
    if (exploration->result)
        set_register(path, NUMBER(RAX), known(exploration->result));
    for (unsigned i = 0; exploration->saved_registers && i < SAVED_REGISTER_COUNT; i++)
        set_register(path, saved_registers[i], known(exploration->saved_registers[i]));
    for (unsigned i = 0; i < exploration->argument_count; i++)
        if (i < EVALUATOR_ARGUMENTS)
            set_register(path, argument_registers[i], known(exploration->arguments[i]));
        else
            store(path, stack_pointer + sizeof(uint64_t) * (i - EVALUATOR_ARGUMENTS + 1),
                  sizeof(uint64_t), known(exploration->arguments[i]));
    return path;
}

void explore(struct evaluator *evaluator, const struct exploration *exploration)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(path_free);

    g_ptr_array_add(paths, first_path(evaluator, exploration));
    for (unsigned executed = 0, turn = 0; executed < MAX_INSTRUCTIONS && paths->len; executed++) {
        struct path *path = paths->pdata[turn %= paths->len];
        const enum progress progress = step(path);
        if (progress == ALL_END)
            return;
        if (progress == FORKS && paths->len < MAX_PATHS) {
            struct path *taken = path_copy(path);
            taken->machine.next = instruction_target(&path->machine.instruction);
            g_ptr_array_add(paths, taken);
        }
        if (progress == PATH_ENDS)
            g_ptr_array_remove_index(paths, turn);
        else
            turn++;
    }
}
