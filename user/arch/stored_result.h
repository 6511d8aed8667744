/* Recognises the machine code of `object->field = function(anything, CONSTANT)`. That confirms the
 * offset of a field that has no accessor. */
#pragma once

#include "target/elf_file.h"

/* Searches the 128 KiB of code on each side of `address`, for a field of 8 bytes at `offset`. */
bool stored_result_is_near(const struct elf_file *file, uint64_t address, uint32_t constant,
                           uint32_t offset);
