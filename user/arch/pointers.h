/* The pointers that a file's data holds once it is loaded, as addresses within the file. */
#pragma once

#include "target/elf_file.h"

struct pointers *pointers_new(const struct elf_file *file);
void pointers_free(struct pointers *pointers);

/* False if the word is not in the file, or points into another one. */
bool pointers_read(struct pointers *pointers, uint64_t address, uint64_t *pointer);

/* The address of the only pointer to `target`; 0 if there is none, or several. */
uint64_t pointers_find_referrer(struct pointers *pointers, uint64_t target);

/* The address that objects of a C++ class point to, from its mangled name, such as "3foo". Needs no
 * symbols. 0 if there is none. */
uint64_t pointers_find_vtable(struct pointers *pointers, const char *type);

/* The mangled name of the class that a vtable belongs to, or NULL. */
char *pointers_type_name(struct pointers *pointers, uint64_t vtable);
