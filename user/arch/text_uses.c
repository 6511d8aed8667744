#include "arch/text_uses.h"

#include <string.h>

#define MAX_CONSTANTS 256 /* for all texts together */
#define MAX_USES 4096     /* of one text */

/* `lea DISTANCE(%rip), REGISTER` is a prefix, the opcode, a ModRM byte and the distance. */
enum { OPCODE_LEA = 0x8d, LEA_BYTES = 7, PREFIX_MASK = 0xfb, PREFIX_WIDE = 0x48 };
enum { MODRM_MASK = 0xc7, MODRM_FROM_RIP = 0x05 };

struct constant {
    uint64_t address;
    unsigned text; /* its index */
};

struct search {
    const char *const *texts;
    uint64_t section_address;
    GPtrArray *uses;
    unsigned constant_count;
    struct constant constants[MAX_CONSTANTS];
};

/* Pieces overlap, so a match may come twice. */
static void add_constant(struct search *search, uint64_t address, unsigned text)
{
    for (unsigned i = 0; i < search->constant_count; i++)
        if (search->constants[i].address == address && search->constants[i].text == text)
            return;
    search->constants[search->constant_count++] = (struct constant){address, text};
}

static void find_constants(const char *bytes, size_t size, uint64_t offset, void *context)
{
    struct search *search = context;

    for (unsigned i = 0; i < search->uses->len; i++) {
        const char *text = search->texts[i];
        for (const char *hit = memmem(bytes, size, text, strlen(text));
             hit && search->constant_count < MAX_CONSTANTS;
             hit = memmem(hit + 1, bytes + size - hit - 1, text, strlen(text)))
            add_constant(search, search->section_address + offset + (hit - bytes), i);
    }
}

static void add_use(const struct search *search, uint64_t address, uint64_t target)
{
    for (unsigned i = 0; i < search->constant_count; i++) {
        GArray *uses = search->uses->pdata[search->constants[i].text];
        if (search->constants[i].address == target && uses->len < MAX_USES)
            g_array_append_val(uses, address);
    }
}

static void find_uses(const char *bytes, size_t size, uint64_t offset, void *context)
{
    const struct search *search = context;

    for (size_t i = 0; i + LEA_BYTES <= size; i++) {
        const uint8_t *code = (const uint8_t *)bytes + i;
        if (code[1] != OPCODE_LEA || (code[2] & MODRM_MASK) != MODRM_FROM_RIP ||
            (code[0] & PREFIX_MASK) != PREFIX_WIDE)
            continue;
        const uint64_t address = search->section_address + offset + i;
        int32_t distance;
        memcpy(&distance, code + 3, sizeof distance);
        add_use(search, address, address + LEA_BYTES + distance);
    }
}

static void scan(const struct elf_file *file, const char *name, size_t overlap,
                 piece_visitor *visit, struct search *search)
{
    const GElf_Shdr *section = elf_section_named(file, name);

    if (!section)
        return;
    search->section_address = section->sh_addr;
    elf_scan_section(file, section, overlap, visit, search);
}

GPtrArray *text_uses_find(const struct elf_file *file, const char *const *texts, unsigned count)
{
    struct search search = {texts,
                            .uses = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
    size_t longest = 0;

    for (unsigned i = 0; i < count; i++) {
        g_ptr_array_add(search.uses, g_array_new(false, false, sizeof(uint64_t)));
        longest = MAX(longest, strlen(texts[i]));
    }
    scan(file, ".rodata", longest, find_constants, &search);
    if (search.constant_count)
        scan(file, ".text", LEA_BYTES - 1, find_uses, &search);
    return search.uses;
}

uint64_t text_uses_function(const struct elf_file *file, const GArray *uses)
{
    uint64_t function = 0, start, size;

    for (unsigned i = 0; i < uses->len; i++) {
        if (!elf_function_bounds(file, g_array_index(uses, uint64_t, i), &start, &size) ||
            (function && start != function))
            return 0;
        function = start;
    }
    return function;
}
