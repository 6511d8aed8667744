#include "target/symbols.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_SYMBOLS (8 << 20)
#define MAX_NAME 4096
#define MAX_NAME_BYTES (64 << 20) /* read by one search */
#define DIGEST_FROM 16
#define BLOCK_BYTES (256 << 10)

/* What is kept of each name, padded with zeros. The name's first byte is the index of its bin. */
struct fingerprint {
    uint64_t head; /* the bytes after the first */
    uint32_t tail;
    uint32_t symbol : 24;
    uint32_t digest : 8; /* of bytes further on, for C++ names that begin alike */
};

struct index {
    struct stat file;
    /* For the table that each scope adds, in bins by a name's first byte; NULL until needed. */
    GPtrArray *fingerprints[SYMBOLS_ALL + 1];
};

struct table {
    int fd;
    const GElf_Shdr *symbols, *strings;
};

enum match { MATCH_START, MATCH_END, MATCH_VERSIONS };

struct pattern {
    const char *text;
    enum match match;
    struct fingerprint ends, mask;
    size_t name_bytes; /* read for it so far */
};

static struct fingerprint fingerprint_of(const char *name, size_t length, uint32_t symbol)
{
    struct fingerprint fingerprint = {.symbol = symbol};
    uint64_t further;

    if (length >= DIGEST_FROM + sizeof further) {
        memcpy(&further, name + DIGEST_FROM, sizeof further);
        fingerprint.digest = further % 251 + 1;
    }
    if (length > sizeof fingerprint.head) { /* the usual case, whose copies need no call */
        memcpy(&fingerprint.head, name + 1, sizeof fingerprint.head);
        memcpy(&fingerprint.tail, name + length - sizeof fingerprint.tail, sizeof fingerprint.tail);
    } else if (length) {
        const size_t tail = MIN(length, sizeof fingerprint.tail);
        memcpy(&fingerprint.head, name + 1, length - 1);
        memcpy((char *)(&fingerprint.tail + 1) - tail, name + length - tail, tail);
    }
    return fingerprint;
}

static bool find_table(const struct elf_file *file, enum symbol_scope scope, struct table *table)
{
    for (unsigned i = 0; i < file->sections->len; i++) {
        const GElf_Shdr *section = elf_section_at(file, i);
        if (section->sh_type == (scope == SYMBOLS_ALL ? SHT_SYMTAB : SHT_DYNSYM)) {
            *table = (struct table){file->fd, section, elf_section_at(file, section->sh_link)};
            return table->strings;
        }
    }
    return false;
}

static size_t read_section(int fd, const GElf_Shdr *section, uint64_t offset, void *bytes,
                           size_t size)
{
    if (offset >= section->sh_size)
        return 0;
    const ssize_t count = pread(fd, bytes, MIN(size, section->sh_size - offset),
                                (off_t)(section->sh_offset + offset));
    return MAX(count, 0);
}

struct name_place {
    uint32_t symbol, offset;
};

static void bin_free(void *bin)
{
    if (bin)
        g_array_unref(bin);
}

/* Bins are arrays, or NULL while empty. */
static void add_to_bin(GPtrArray *bins, unsigned bin, const void *item, size_t size)
{
    if (bin >= bins->len)
        g_ptr_array_set_size(bins, (int)bin + 1);
    if (!bins->pdata[bin])
        bins->pdata[bin] = g_array_new(false, false, size);
    g_array_append_vals(bins->pdata[bin], item, 1);
}

/* For each block of the string table, the defined symbols whose names start in it. */
static GPtrArray *sort_into_blocks(const struct table *table)
{
    GPtrArray *blocks = g_ptr_array_new_with_free_func(bin_free);
    Elf64_Sym symbols[1024];
    size_t count = G_N_ELEMENTS(symbols);

    if (table->symbols->sh_size / sizeof *symbols > MAX_SYMBOLS)
        notice("a file has more than %d symbols; the rest are not read", MAX_SYMBOLS);
    for (uint32_t first = 0; first < MAX_SYMBOLS && count == G_N_ELEMENTS(symbols);
         first += count) {
        count = read_section(table->fd, table->symbols, first * sizeof *symbols, symbols,
                             sizeof symbols) /
                sizeof *symbols;
        for (uint32_t i = 0; i < count; i++) {
            const struct name_place place = {first + i, symbols[i].st_name % BLOCK_BYTES};
            if (symbols[i].st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbols[i].st_info) != STT_FILE)
                add_to_bin(blocks, symbols[i].st_name / BLOCK_BYTES, &place, sizeof place);
        }
    }
    return blocks;
}

static GPtrArray *read_fingerprints(const struct table *table)
{
    g_autoptr(GPtrArray) blocks = sort_into_blocks(table);
    g_autofree char *text = g_malloc(BLOCK_BYTES + MAX_NAME);
    GPtrArray *fingerprints = g_ptr_array_new_with_free_func(bin_free);

    for (uint64_t block = 0; block < blocks->len; block++) {
        const GArray *places = blocks->pdata[block];
        if (!places)
            continue;
        const size_t size = read_section(table->fd, table->strings, block * BLOCK_BYTES, text,
                                         BLOCK_BYTES + MAX_NAME);
        for (unsigned i = 0; i < places->len; i++) {
            const struct name_place place = g_array_index(places, struct name_place, i);
            const size_t room = place.offset < size ? MIN(size - place.offset, MAX_NAME) : 0;
            const size_t length = strnlen(text + place.offset, room);
            const struct fingerprint fingerprint =
                fingerprint_of(text + place.offset, length, place.symbol);
            if (length && length < room)
                add_to_bin(fingerprints, (uint8_t)text[place.offset], &fingerprint,
                           sizeof fingerprint);
        }
    }
    return fingerprints;
}

static void index_free(void *pointer)
{
    struct index *index = pointer;

    for (size_t i = 0; i < G_N_ELEMENTS(index->fingerprints); i++)
        g_clear_pointer(&index->fingerprints[i], g_ptr_array_unref);
    g_free(index);
}

static const GPtrArray *fingerprints_of(const struct table *table, enum symbol_scope scope)
{
    static GPrivate latest = G_PRIVATE_INIT(index_free);
    struct index *index = g_private_get(&latest);
    struct stat file = {0};

    fstat(table->fd, &file);
    if (!index || index->file.st_dev != file.st_dev || index->file.st_ino != file.st_ino ||
        memcmp(&index->file.st_ctim, &file.st_ctim, sizeof file.st_ctim) != 0) {
        index = g_memdup2(&(struct index){.file = file}, sizeof *index);
        g_private_replace(&latest, index);
    }
    if (!index->fingerprints[scope])
        index->fingerprints[scope] = read_fingerprints(table);
    return index->fingerprints[scope];
}

static struct pattern pattern_of(const char *text, enum match match)
{
    const bool at_end = match == MATCH_END;
    const size_t length = strlen(text);
    struct pattern pattern = {text, match, .ends = fingerprint_of(text, length, 0)};
    char ones[1 + sizeof pattern.ends.head];

    memset(ones, 0xff, sizeof ones);
    pattern.mask = fingerprint_of(ones, MIN(length, sizeof ones), 0);
    if (at_end)
        pattern.mask.head = 0;
    else
        pattern.mask.tail = 0;
    pattern.mask.digest = !at_end && pattern.ends.digest ? 0xff : 0;
    return pattern;
}

static bool may_match(const struct pattern *pattern, const struct fingerprint *fingerprint)
{
    return !(((fingerprint->head ^ pattern->ends.head) & pattern->mask.head) |
             ((fingerprint->tail ^ pattern->ends.tail) & pattern->mask.tail) |
             ((fingerprint->digest ^ pattern->ends.digest) & pattern->mask.digest));
}

/* NULL if it cannot be read. */
static struct symbol *read_symbol(const struct table *table, uint64_t number)
{
    char name[MAX_NAME];
    Elf64_Sym entry;

    if (read_section(table->fd, table->symbols, number * sizeof entry, &entry, sizeof entry) !=
        sizeof entry)
        return NULL;
    const size_t length =
        strnlen(name, read_section(table->fd, table->strings, entry.st_name, name, sizeof name));
    struct symbol *symbol = g_malloc0(sizeof *symbol + length + 1);
    symbol->address = entry.st_value;
    symbol->size = entry.st_size;
    symbol->is_function = ELF64_ST_TYPE(entry.st_info) == STT_FUNC;
    memcpy(symbol->name, name, length);
    return symbol;
}

static void collect(struct symbols *found, const struct table *table, const GArray *fingerprints,
                    struct pattern *pattern)
{
    for (unsigned i = 0; i < fingerprints->len && pattern->name_bytes < MAX_NAME_BYTES; i++) {
        const struct fingerprint *fingerprint = &g_array_index(fingerprints, struct fingerprint, i);
        if (!may_match(pattern, fingerprint))
            continue;
        g_autofree struct symbol *symbol = read_symbol(table, fingerprint->symbol);
        if (!symbol)
            continue;
        pattern->name_bytes += strlen(symbol->name);
        const struct symbol *known = symbols_get(found, symbol->name);
        if ((known && (pattern->match != MATCH_VERSIONS || known->address == symbol->address)) ||
            !(pattern->match == MATCH_END ? g_str_has_suffix : g_str_has_prefix)(symbol->name,
                                                                                 pattern->text))
            continue;
        g_hash_table_insert(found->by_name, symbol->name, symbol);
        g_ptr_array_add(found->all, g_steal_pointer(&symbol));
    }
}

static struct symbols *search(const struct elf_file *file, enum symbol_scope widest,
                              const char *const *texts, enum match match)
{
    struct symbols *found = g_new(struct symbols, 1);
    struct table table;

    found->all = g_ptr_array_new_with_free_func(g_free);
    found->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (enum symbol_scope scope = SYMBOLS_EXPORTED; scope <= widest; scope++) {
        if (!find_table(file, scope, &table))
            continue;
        const GPtrArray *fingerprints = fingerprints_of(&table, scope);
        for (const char *const *text = texts; *text; text++) {
            struct pattern pattern = pattern_of(*text, match);
            for (unsigned bin = 0; bin < fingerprints->len; bin++)
                if (fingerprints->pdata[bin] &&
                    (match == MATCH_END || !**text || bin == (uint8_t) * *text))
                    collect(found, &table, fingerprints->pdata[bin], &pattern);
        }
    }
    return found;
}

struct symbols *symbols_find(const struct elf_file *file, enum symbol_scope scope,
                             const char *const *prefixes)
{
    return search(file, scope, prefixes, MATCH_START);
}

struct symbols *symbols_find_ending(const struct elf_file *file, enum symbol_scope scope,
                                    const char *ending)
{
    return search(file, scope, (const char *[]){ending, NULL}, MATCH_END);
}

struct symbols *symbols_find_versions(const struct elf_file *file, const char *prefix)
{
    return search(file, SYMBOLS_ALL, (const char *[]){prefix, NULL}, MATCH_VERSIONS);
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

uint64_t symbols_function(const struct symbols *symbols, const char *name)
{
    const struct symbol *symbol = symbols_get(symbols, name);

    return symbol && symbol->is_function ? symbol->address : 0;
}

struct symbol *symbol_find(const struct elf_file *file, enum symbol_scope scope, const char *name)
{
    g_autoptr(Symbols) symbols = symbols_find(file, scope, (const char *[]){name, NULL});
    const struct symbol *symbol = symbols_get(symbols, name);

    return symbol && symbol->is_function ? g_memdup2(symbol, sizeof *symbol + strlen(name) + 1)
                                         : NULL;
}

char *symbol_of_plt_slot(const struct elf_file *file, uint64_t slot)
{
    const GElf_Shdr *relocations = elf_section_named(file, ".rela.plt");
    Elf64_Rela first, entry;
    struct table table;

    /* The slots follow each other in the order of their relocations. */
    if (!relocations || !find_table(file, SYMBOLS_EXPORTED, &table) ||
        read_section(file->fd, relocations, 0, &first, sizeof first) != sizeof first ||
        read_section(file->fd, relocations, (slot - first.r_offset) / sizeof slot * sizeof entry,
                     &entry, sizeof entry) != sizeof entry ||
        entry.r_offset != slot)
        return NULL;
    g_autofree struct symbol *symbol = read_symbol(&table, ELF64_R_SYM(entry.r_info));
    return symbol ? g_strdup(symbol->name) : NULL;
}
