/* Bounds what libdw spends on one function's entry (FDE) in .eh_frame. It makes room for every
 * register up to the highest that the entry names, and copies them all for each state that the
 * entry remembers, so a dozen bytes can cost it gigabytes. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

#define MAX_COMMON_BYTES 256
#define MAX_ENTRY_BYTES (256 << 10)

/* False if an entry is damaged, or beyond anything that a compiler writes. */
bool frame_entries_are_modest(Elf_Data *table);
