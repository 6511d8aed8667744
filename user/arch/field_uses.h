/* Lists the fields of objects that a function reads and writes. It serves for functions that the
 * evaluator cannot run. Branches are not followed, so validate what it suggests. */
#pragma once

#include "target/elf_file.h"

struct field_use {
    uint32_t offset, size; /* in bytes */
    bool is_of_this;       /* the object is the function's first argument */
    bool is_set_to_true;
};

/* An array of struct field_use, which is empty if the code cannot be read. It includes the
 * functions of the same file to which this one hands its first argument. */
GArray *field_uses_find(const struct elf_file *file, uint64_t function);

/* The offset of the only field that a member function uses; 0 unless it has that size. */
uint32_t field_of_getter(const struct elf_file *file, uint64_t function, uint32_t size);
