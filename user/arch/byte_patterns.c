#include "arch/byte_patterns.h"

#include <string.h>

enum { OPCODE_NOP = 0x90, OPCODE_CALL = 0xe8, OPCODE_JUMP = 0xe9, CALL_BYTES = 5 };

bool code_has_nops(const struct elf_file *file, uint64_t address, size_t count)
{
    uint8_t code[256];

    if (!address || count > sizeof code || !elf_read(file, address, code, count))
        return false;
    while (count && code[count - 1] == OPCODE_NOP)
        count--;
    return count == 0;
}

bool code_has_long_nop(const struct elf_file *file, uint64_t address)
{
    static const uint8_t long_nop[] = {0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0};
    uint8_t code[sizeof long_nop];

    return elf_read(file, address, code, sizeof code) && memcmp(code, long_nop, sizeof code) == 0;
}

struct call_search {
    uint64_t section_address, callee;
    GArray *calls;
};

static void find_calls(const char *bytes, size_t size, uint64_t offset, void *context)
{
    struct call_search *search = context;

    for (size_t i = 0; i + CALL_BYTES <= size; i++) {
        const uint64_t address = search->section_address + offset + i;
        const uint8_t opcode = bytes[i];
        int32_t distance;
        memcpy(&distance, bytes + i + 1, sizeof distance);
        if ((opcode == OPCODE_CALL || opcode == OPCODE_JUMP) &&
            address + CALL_BYTES + distance == search->callee)
            g_array_append_val(search->calls, address);
    }
}

GArray *code_find_calls(const struct elf_file *file, const GElf_Shdr *section, uint64_t callee)
{
    struct call_search search = {section->sh_addr, callee,
                                 g_array_new(false, false, sizeof(uint64_t))};

    elf_scan_section(file, section, CALL_BYTES - 1, find_calls, &search);
    return search.calls;
}
