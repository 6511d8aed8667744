#include "arch/frame_table.h"

#include "arch/frame_entry.h"

#include <string.h>

#define MAX_TABLE_BYTES (64 << 20) /* of one without an index, which is read whole */

/* libdw takes a table only as a section of a file, so entries are copied behind these headers. */
struct wrapper {
    Elf64_Ehdr file;
    Elf64_Shdr none, names, entries;
    char name_bytes[16];
};

struct entry_head {
    uint32_t length; /* of what follows it */
    uint32_t common; /* how far the entry's common part (CIE) begins before this field */
};

struct frame_table {
    const struct elf_file *file;
    bool is_indexed;

    /* The whole table or, with an index, the last function's entry. */
    GByteArray *bytes;
    Elf *elf;
    Dwarf_CFI *cfi;
};

static void drop_entries(struct frame_table *table)
{
    g_clear_pointer(&table->cfi, dwarf_cfi_end);
    g_clear_pointer(&table->elf, elf_end);
    g_byte_array_set_size(table->bytes, sizeof(struct wrapper));
}

static bool append(struct frame_table *table, uint64_t address, uint64_t size)
{
    const unsigned start = table->bytes->len;

    return elf_read(table->file, address,
                    g_byte_array_set_size(table->bytes, start + size)->data + start, size);
}

/* Gives libdw what was appended, as if it lay at this address. */
static void open_entries(struct frame_table *table, uint64_t address)
{
    struct wrapper *wrapper = (void *)table->bytes->data;
    Elf_Data entries = {wrapper + 1, .d_size = table->bytes->len - sizeof *wrapper};

    *wrapper = (struct wrapper){
        .file = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                 .e_type = ET_DYN,
                 .e_machine = EM_X86_64,
                 .e_version = EV_CURRENT,
                 .e_shoff = offsetof(struct wrapper, none),
                 .e_shentsize = sizeof(Elf64_Shdr),
                 .e_shnum = 3,
                 .e_shstrndx = 1},
        .names = {.sh_type = SHT_STRTAB,
                  .sh_offset = offsetof(struct wrapper, name_bytes),
                  .sh_size = sizeof wrapper->name_bytes},
        .entries = {.sh_name = 1,
                    .sh_type = SHT_PROGBITS,
                    .sh_addr = address,
                    .sh_offset = sizeof *wrapper,
                    .sh_size = entries.d_size},
        .name_bytes = "\0.eh_frame"};
    if (!frame_entries_are_modest(&entries))
        return;
    table->elf = elf_memory((char *)wrapper, table->bytes->len);
    table->cfi = dwarf_getcfi_elf(table->elf);
}

/* Makes a table of one entry, right behind its common part. The entry keeps its address, since it
 * gives its function's as a distance from that. */
static void open_entry(struct frame_table *table, uint64_t address)
{
    struct entry_head own, shared;

    drop_entries(table);
    if (!address || !elf_read(table->file, address, &own, sizeof own))
        return;
    const uint64_t shared_address = address + sizeof own.length - own.common;
    if (!elf_read(table->file, shared_address, &shared, sizeof shared) ||
        own.length < sizeof own.common || own.length > MAX_ENTRY_BYTES ||
        shared.length > MAX_COMMON_BYTES)
        return;
    const uint32_t shared_size = sizeof shared.length + shared.length;

    own.common = shared_size + sizeof own.length;
    if (!append(table, shared_address, shared_size))
        return;
    g_byte_array_append(table->bytes, (const void *)&own, sizeof own);
    if (append(table, address + sizeof own, own.length - sizeof own.common))
        open_entries(table, address - shared_size);
}

struct frame_table *frame_table_open(const struct elf_file *file)
{
    const GElf_Shdr *whole = elf_section_named(file, ".eh_frame");
    struct frame_table *table = g_new(struct frame_table, 1);

    *table = (struct frame_table){file, elf_segment_of_type(file, PT_GNU_EH_FRAME),
                                  .bytes = g_byte_array_new()};
    drop_entries(table);
    if (!table->is_indexed && whole && whole->sh_size <= MAX_TABLE_BYTES &&
        append(table, whole->sh_addr, whole->sh_size))
        open_entries(table, whole->sh_addr);
    return table;
}

void frame_table_free(struct frame_table *table)
{
    drop_entries(table);
    g_byte_array_unref(table->bytes);
    g_free(table);
}

Dwarf_Frame *frame_table_find(struct frame_table *table, uint64_t address)
{
    Dwarf_Frame *frame;

    if (table->is_indexed)
        open_entry(table, elf_frame_entry_at(table->file, address));
    return table->cfi && !dwarf_cfi_addrframe(table->cfi, address, &frame) ? frame : NULL;
}
