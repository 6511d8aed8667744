/* Finds where a function's prologue stores its first two float arguments. Some gemm functions
 * pass on the addresses of alpha and beta, so those stay in place until they return. */
#pragma once

#include "target/elf_file.h"

/* Gives how far each lies below the stack pointer at entry. False unless both are found. */
bool spills_find(const struct elf_file *file, uint64_t function, uint32_t depths[2]);
