/* A file's .eh_frame, as libdw reads it. libdw trusts the file, so it is asked only about what it
 * can answer in bounded memory. */
#pragma once

#include "target/elf_file.h"

#include <elfutils/libdw.h>

/* NULL if the file has no table, or one that is unsafe to read. The file must outlast it. */
struct frame_table *frame_table_open(const struct elf_file *file);
void frame_table_free(struct frame_table *table);

/* The state at an address, which the caller gives to free(); or NULL. */
Dwarf_Frame *frame_table_find(const struct frame_table *table, uint64_t address);
