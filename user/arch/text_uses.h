/* Finds code in a stripped file by the string constants that it uses. */
#pragma once

#include "target/elf_file.h"

/* For each of `count` texts, an array of uint64_t: the addresses of the instructions that take the
 * address of a constant which begins with it. The file is read once for all of them. Nothing is
 * decoded, so other bytes match by a chance of one in 2^40. */
GPtrArray *text_uses_find(const struct elf_file *file, const char *const *texts, unsigned count);

/* The start of the function that holds all of these uses; 0 unless there is exactly one. */
uint64_t text_uses_function(const struct elf_file *file, const GArray *uses);
