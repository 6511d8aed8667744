#include "arch/evaluator_state.h"

#include <string.h>

static __uint128_t truncated(__uint128_t value, unsigned bits)
{
    return bits >= 128 ? value : value & (((__uint128_t)1 << bits) - 1);
}

uint64_t *machine_register(struct machine *machine, ZydisRegister whole)
{
    if (ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64)
        return &machine->registers[whole - ZYDIS_REGISTER_RAX];
    machine->failed = true;
    return &machine->registers[0];
}

static uint64_t address_part(struct machine *machine, ZydisRegister name)
{
    if (name == ZYDIS_REGISTER_NONE)
        return 0;
    return name == ZYDIS_REGISTER_RIP ? instruction_end(&machine->instruction)
                                      : *machine_register(machine, name);
}

uint64_t machine_address(struct machine *machine, const ZydisDecodedOperand *operand)
{
    return address_part(machine, operand->mem.base) +
           address_part(machine, operand->mem.index) * operand->mem.scale + operand->mem.disp.value;
}

/* The stack and the scratch words; NULL for any other memory. */
static void *own_memory(struct machine *machine, uint64_t address, size_t size)
{
    const uint64_t offset = address - (STACK_TOP - STACK_BYTES);

    return offset <= sizeof machine->memory - size ? machine->memory + offset : NULL;
}

static bool read_file(const struct machine *machine, uint64_t address, void *bytes, size_t size)
{
    const uint64_t load_address = machine->evaluation->load_address;

    if (address >= load_address)
        address -= load_address;
    return size == sizeof(uint64_t) ? pointers_read(machine->evaluator->pointers, address, bytes)
                                    : elf_read(machine->evaluator->file, address, bytes, size);
}

__uint128_t machine_load(struct machine *machine, uint64_t address, size_t size)
{
    const struct evaluation *evaluation = machine->evaluation;
    __uint128_t value = 0;

    if (size > sizeof value)
        machine->failed = true;
    else if (own_memory(machine, address, size))
        memcpy(&value, own_memory(machine, address, size), size);
    else if (!evaluation->read || !evaluation->read(address, &value, size, evaluation->context))
        machine->failed |= !read_file(machine, address, &value, size);
    return value;
}

void machine_store(struct machine *machine, uint64_t address, size_t size, __uint128_t value)
{
    const struct evaluation *evaluation = machine->evaluation;

    if (size > sizeof value)
        machine->failed = true;
    else if (own_memory(machine, address, size))
        memcpy(own_memory(machine, address, size), &value, size);
    else
        machine->failed |=
            !evaluation->write || !evaluation->write(address, &value, size, evaluation->context);
}

static __uint128_t *vector_register(struct machine *machine, ZydisRegister name)
{
    return name >= ZYDIS_REGISTER_XMM0 && name <= ZYDIS_REGISTER_XMM15
               ? &machine->vectors[name - ZYDIS_REGISTER_XMM0]
               : NULL;
}

static unsigned shift_of(ZydisRegister name)
{
    return name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH ? 8 : 0;
}

__uint128_t machine_get(struct machine *machine, int index)
{
    const ZydisDecodedOperand *operand = &machine->instruction.operands[index];

    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return operand->imm.value.u;
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return operand->mem.segment == ZYDIS_REGISTER_FS /* the stack protector's guard */
                   ? 0
                   : machine_load(machine, machine_address(machine, operand), operand->size / 8);

    const ZydisRegister name = operand->reg.value;
    return truncated(vector_register(machine, name)
                         ? *vector_register(machine, name)
                         : *machine_register(machine, whole_register(name)) >> shift_of(name),
                     operand->size);
}

void machine_set(struct machine *machine, int index, __uint128_t value)
{
    const ZydisDecodedOperand *operand = &machine->instruction.operands[index];

    value = truncated(value, operand->size);
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        machine_store(machine, machine_address(machine, operand), operand->size / 8, value);
    } else if (vector_register(machine, operand->reg.value)) {
        *vector_register(machine, operand->reg.value) = value;
    } else {
        /* A write of 32 bits clears the upper half; narrower ones keep the rest. */
        uint64_t *whole = machine_register(machine, whole_register(operand->reg.value));
        const unsigned shift = shift_of(operand->reg.value);
        const uint64_t kept = operand->size >= 32 ? 0 : ~(truncated(~0ULL, operand->size) << shift);
        *whole = (*whole & kept) | (uint64_t)value << shift;
    }
}
