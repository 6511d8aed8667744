#include "target/symbols.h"

#include <string.h>

#define MAX_NAME 4096
#define MAX_NAME_BYTES (64 << 20)

struct search {
    const char *const *prefixes;
    GHashTable *names; /* by offset in the string table */
    size_t name_bytes;
    struct symbols *found;
};

/* A name can start anywhere, since linkers store it as the tail of a longer one. */
static void collect_names(const char *bytes, size_t size, uint64_t offset, void *context)
{
    struct search *search = context;
    const char *end = bytes + size;

    for (const char *const *prefix = search->prefixes; *prefix; prefix++) {
        const size_t length = strlen(*prefix);
        for (const char *hit = memmem(bytes, size, *prefix, length);
             hit && search->name_bytes < MAX_NAME_BYTES;
             hit = memmem(hit + 1, end - hit - 1, *prefix, length)) {
            const char *name_end = memchr(hit, 0, MIN(end - hit, MAX_NAME));
            search->name_bytes += name_end ? name_end - hit : MAX_NAME;
            if (name_end)
                g_hash_table_insert(search->names, GSIZE_TO_POINTER(offset + (hit - bytes)),
                                    g_strdup(hit));
        }
    }
}

static void collect_symbols(const char *bytes, size_t size, G_GNUC_UNUSED uint64_t offset,
                            void *context)
{
    struct search *search = context;
    const Elf64_Sym *entries = (const Elf64_Sym *)bytes;

    for (size_t i = 0; i < size / sizeof *entries; i++) {
        const Elf64_Sym *entry = &entries[i];
        const char *name = g_hash_table_lookup(search->names, GSIZE_TO_POINTER(entry->st_name));
        if (!name || entry->st_shndx == SHN_UNDEF || symbols_get(search->found, name))
            continue;

        const size_t name_size = strlen(name) + 1;
        struct symbol *symbol = g_malloc(sizeof *symbol + name_size);
        symbol->address = entry->st_value;
        symbol->size = entry->st_size;
        symbol->is_function = ELF64_ST_TYPE(entry->st_info) == STT_FUNC;
        memcpy(symbol->name, name, name_size);
        g_ptr_array_add(search->found->all, symbol);
        g_hash_table_insert(search->found->by_name, symbol->name, symbol);
    }
}

static void search_table(const struct elf_file *file, uint32_t type, struct search *search)
{
    for (unsigned i = 0; i < file->sections->len; i++) {
        const GElf_Shdr *table = elf_section_at(file, i);
        const GElf_Shdr *strings = elf_section_at(file, table->sh_link);
        if (table->sh_type != type || !strings)
            continue;

        g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        search->names = names;
        elf_scan_section(file, strings, MAX_NAME, collect_names, search);
        if (g_hash_table_size(names))
            elf_scan_section(file, table, 0, collect_symbols, search);
        search->names = NULL;
        return; /* a file has at most one of each type */
    }
}

struct symbols *symbols_find(const struct elf_file *file, enum symbol_scope scope,
                             const char *const *prefixes)
{
    struct search search = {.prefixes = prefixes, .found = g_new(struct symbols, 1)};

    search.found->all = g_ptr_array_new_with_free_func(g_free);
    search.found->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    search_table(file, SHT_DYNSYM, &search);
    if (scope == SYMBOLS_ALL)
        search_table(file, SHT_SYMTAB, &search);
    return search.found;
}

void symbols_free(struct symbols *symbols)
{
    g_hash_table_unref(symbols->by_name);
    g_ptr_array_unref(symbols->all);
    g_free(symbols);
}

const struct symbol *symbols_get(const struct symbols *symbols, const char *name)
{
    return g_hash_table_lookup(symbols->by_name, name);
}

struct symbol *symbol_find(const struct elf_file *file, enum symbol_scope scope, const char *name)
{
    g_autoptr(Symbols) symbols = symbols_find(file, SYMBOLS_EXPORTED, (const char *[]){name, NULL});

    if (!symbols_get(symbols, name) && scope == SYMBOLS_ALL) {
        symbols_free(symbols);
        symbols = symbols_find(file, scope, (const char *[]){name, NULL});
    }
    const struct symbol *symbol = symbols_get(symbols, name);
    return symbol && symbol->is_function ? g_memdup2(symbol, sizeof *symbol + strlen(name) + 1)
                                         : NULL;
}
