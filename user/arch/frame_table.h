/* A file's .eh_frame, as libdw reads it. libdw would keep all of a table, which is tens of
 * megabytes in a large runtime, and trusts it. So it is given one checked entry at a time. */
#pragma once

#include "target/elf_file.h"

#include <elfutils/libdw.h>

/* The file must outlast it. */
struct frame_table *frame_table_open(const struct elf_file *file);
void frame_table_free(struct frame_table *table);

/* The state at an address, or NULL. The caller gives it to free() before the next call. */
Dwarf_Frame *frame_table_find(struct frame_table *table, uint64_t address);
