/* A large library has half a million relocations, so they are read a page of addresses at a time.
 */
#include "arch/pointers.h"

#include "target/symbols.h"

#include <string.h>
#include <unistd.h>

#define PAGE_SHIFT 14
#define ELSEWHERE UINT64_MAX
#define MAX_TYPE_NAME 1024
#define MAX_CANDIDATES 64

struct pointers {
    const struct elf_file *file;
    GHashTable *pages;  /* those already read */
    GHashTable *values; /* by address */
};

struct scan {
    struct pointers *pointers;
    const GElf_Shdr *symbols;
    uint64_t wanted; /* a page, or the target of a pointer */
    GArray *found;
};

struct pointers *pointers_new(const struct elf_file *file)
{
    struct pointers *pointers = g_new(struct pointers, 1);

    *pointers = (struct pointers){file, g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};
    return pointers;
}

void pointers_free(struct pointers *pointers)
{
    g_hash_table_unref(pointers->pages);
    g_hash_table_unref(pointers->values);
    g_free(pointers);
}

static uint64_t value_of(const struct scan *scan, const Elf64_Rela *relocation)
{
    const uint32_t type = ELF64_R_TYPE(relocation->r_info);
    Elf64_Sym symbol;

    if (type == R_X86_64_RELATIVE)
        return relocation->r_addend;
    if ((type != R_X86_64_64 && type != R_X86_64_GLOB_DAT && type != R_X86_64_JUMP_SLOT) ||
        !scan->symbols ||
        pread(scan->pointers->file->fd, &symbol, sizeof symbol,
              scan->symbols->sh_offset + ELF64_R_SYM(relocation->r_info) * sizeof symbol) !=
            sizeof symbol ||
        symbol.st_shndx == SHN_UNDEF)
        return ELSEWHERE;
    return symbol.st_value + relocation->r_addend;
}

static void scan_relocations(struct scan *scan, piece_visitor *visit)
{
    const struct elf_file *file = scan->pointers->file;

    for (unsigned i = 0; i < file->sections->len; i++) {
        const GElf_Shdr *section = elf_section_at(file, i);
        scan->symbols = elf_section_at(file, section->sh_link);
        if (section->sh_type == SHT_RELA && section->sh_flags & SHF_ALLOC)
            elf_scan_section(file, section, 0, visit, scan);
    }
}

static void keep_page(const char *bytes, size_t size, G_GNUC_UNUSED uint64_t offset, void *context)
{
    const struct scan *scan = context;
    const Elf64_Rela *relocations = (const Elf64_Rela *)bytes;

    for (size_t i = 0; i < size / sizeof *relocations; i++)
        if (relocations[i].r_offset >> PAGE_SHIFT == scan->wanted)
            g_hash_table_insert(scan->pointers->values, GSIZE_TO_POINTER(relocations[i].r_offset),
                                GSIZE_TO_POINTER(value_of(scan, &relocations[i])));
}

bool pointers_read(struct pointers *pointers, uint64_t address, uint64_t *pointer)
{
    struct scan scan = {.pointers = pointers, .wanted = address >> PAGE_SHIFT};
    void *value;

    if (elf_offset_of(pointers->file, address, PF_W) &&
        g_hash_table_add(pointers->pages, GSIZE_TO_POINTER(scan.wanted)))
        scan_relocations(&scan, keep_page);
    if (!g_hash_table_lookup_extended(pointers->values, GSIZE_TO_POINTER(address), NULL, &value))
        return elf_read(pointers->file, address, pointer, sizeof *pointer);
    *pointer = GPOINTER_TO_SIZE(value);
    return *pointer != ELSEWHERE;
}

static void keep_referrers(const char *bytes, size_t size, G_GNUC_UNUSED uint64_t offset,
                           void *context)
{
    const struct scan *scan = context;
    const Elf64_Rela *relocations = (const Elf64_Rela *)bytes;

    for (size_t i = 0; i < size / sizeof *relocations && scan->found->len < MAX_CANDIDATES; i++)
        if (value_of(scan, &relocations[i]) == scan->wanted)
            g_array_append_val(scan->found, relocations[i].r_offset);
}

static GArray *find_referrers(struct pointers *pointers, uint64_t target)
{
    struct scan scan = {.pointers = pointers,
                        .wanted = target,
                        .found = g_array_new(false, false, sizeof(uint64_t))};

    scan_relocations(&scan, keep_referrers);
    return scan.found;
}

uint64_t pointers_find_referrer(struct pointers *pointers, uint64_t target)
{
    g_autoptr(GArray) found = find_referrers(pointers, target);

    return found->len == 1 ? g_array_index(found, uint64_t, 0) : 0;
}

struct text_search {
    const char *text;
    uint64_t base;
    GArray *found;
};

static void keep_matches(const char *bytes, size_t size, uint64_t offset, void *context)
{
    const struct text_search *search = context;
    const size_t length = strlen(search->text) + 1;

    for (const char *hit = memmem(bytes, size, search->text, length);
         hit && search->found->len < MAX_CANDIDATES;
         hit = memmem(hit + 1, bytes + size - hit - 1, search->text, length)) {
        const uint64_t address = search->base + offset + (hit - bytes);
        g_array_append_val(search->found, address);
    }
}

/* A type_info is {its own vtable, name}, and a vtable is {0, type_info, methods...}. */
static uint64_t vtable_named_at(struct pointers *pointers, uint64_t name)
{
    const uint64_t namer = pointers_find_referrer(pointers, name);
    uint64_t top;

    if (!namer)
        return 0;
    g_autoptr(GArray) users = find_referrers(pointers, namer - sizeof(uint64_t));
    for (unsigned i = 0; i < users->len; i++) {
        const uint64_t slot = g_array_index(users, uint64_t, i);
        if (pointers_read(pointers, slot - sizeof top, &top) && top == 0)
            return slot + sizeof top;
    }
    return 0;
}

uint64_t pointers_find_vtable(struct pointers *pointers, const char *type)
{
    g_autofree char *name = g_strconcat("_ZTV", type, NULL);
    g_autoptr(Symbols) symbols =
        symbols_find(pointers->file, SYMBOLS_ALL, (const char *[]){name, NULL});
    const GElf_Shdr *constants = elf_section_named(pointers->file, ".rodata");
    g_autoptr(GArray) names = g_array_new(false, false, sizeof(uint64_t));
    uint64_t vtable = 0;

    if (symbols_get(symbols, name))
        return symbols_get(symbols, name)->address + 2 * sizeof(uint64_t);
    if (constants)
        elf_scan_section(pointers->file, constants, strlen(type), keep_matches,
                         &(struct text_search){type, constants->sh_addr, names});
    for (unsigned i = 0; i < names->len && !vtable; i++)
        vtable = vtable_named_at(pointers, g_array_index(names, uint64_t, i));
    return vtable;
}

char *pointers_type_name(struct pointers *pointers, uint64_t vtable)
{
    uint64_t description, name;

    if (!pointers_read(pointers, vtable - sizeof description, &description) ||
        !pointers_read(pointers, description + sizeof name, &name))
        return NULL;
    return elf_read_string(pointers->file, name, MAX_TYPE_NAME);
}
