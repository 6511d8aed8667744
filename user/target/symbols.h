/* Finds the symbols that a file defines, by the start of their (mangled) names.
 *
 * A search reads each string table once for every prefix and keeps only what matches, since
 * libtorch's tables are tens of megabytes. Ask for everything in one search. */
#pragma once

#include "target/elf_file.h"

struct symbol {
    uint64_t address, size;
    bool is_function;
    char name[];
};

struct symbols {
    GPtrArray *all; /* of struct symbol, each name once */
    GHashTable *by_name;
};

enum symbol_scope { SYMBOLS_EXPORTED, SYMBOLS_ALL };

/* `prefixes` ends with NULL. */
struct symbols *symbols_find(const struct elf_file *file, enum symbol_scope scope,
                             const char *const *prefixes);
void symbols_free(struct symbols *symbols);
typedef struct symbols Symbols;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Symbols, symbols_free)

const struct symbol *symbols_get(const struct symbols *symbols, const char *name);

/* Shorthand for a search for one function. The caller frees the result. */
struct symbol *symbol_find(const struct elf_file *file, enum symbol_scope scope, const char *name);
