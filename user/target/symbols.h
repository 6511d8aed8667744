/* Finds the symbols that a file defines, by the start or the end of their (mangled) names.
 *
 * A large library's string tables are tens of megabytes, and every runtime searches every file. So
 * the first search of a file reads its tables once, and keeps a fingerprint of each name: a few
 * bytes from both ends. Later searches read only the names that may match. Each thread keeps the
 * fingerprints of the last file that it searched. */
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
struct symbols *symbols_find_ending(const struct elf_file *file, enum symbol_scope scope,
                                    const char *ending);

/* Lists a name once for each of its symbol versions, which glibc keeps for old programs. */
struct symbols *symbols_find_versions(const struct elf_file *file, const char *prefix);

void symbols_free(struct symbols *symbols);
typedef struct symbols Symbols;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Symbols, symbols_free)

const struct symbol *symbols_get(const struct symbols *symbols, const char *name);

/* 0 unless it was found, and is a function. */
uint64_t symbols_function(const struct symbols *symbols, const char *name);

/* Shorthand for a search for one function. The caller frees the result. */
struct symbol *symbol_find(const struct elf_file *file, enum symbol_scope scope, const char *name);

/* The name of the function that a slot of the PLT's offset table is bound to, or NULL. */
char *symbol_of_plt_slot(const struct elf_file *file, uint64_t slot);

/* A C++ name as in the source. NULL if it is not a mangled one, or would be unreasonably long. */
char *symbol_demangle(const char *name);

/* A function's name for people: without its parameters, and with <> for template arguments. */
char *symbol_short_name(const char *name);
