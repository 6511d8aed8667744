/* Instructions that are recognised by their bytes alone. */
#pragma once

#include "target/elf_file.h"

/* Whether `count` one-byte nops, at most 256, start at the address. */
bool code_has_nops(const struct elf_file *file, uint64_t address, size_t count);

/* Whether the address has the 10-byte nop. Newer kernels turn a probe on that into a system
 * call. */
bool code_has_long_nop(const struct elf_file *file, uint64_t address);

/* An array of uint64_t: the addresses in a section of the direct calls of, and jumps to, `callee`.
 * Nothing is decoded, so it needs no function boundaries. Other bytes match by a chance of one in
 * 2^39. */
GArray *code_find_calls(const struct elf_file *file, const GElf_Shdr *section, uint64_t callee);
