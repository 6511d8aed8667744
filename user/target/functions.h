/* Names the function around an address in a file. symbols.h goes the other way. */
#pragma once

#include "target/elf_file.h"

/* Reads the file's symbols once. The file must outlast the result. */
struct functions *functions_read(const struct elf_file *file);
void functions_free(struct functions *functions);

/* The mangled name, which the caller frees; NULL if no symbol covers the address. */
char *functions_name_at(const struct functions *functions, uint64_t address);
