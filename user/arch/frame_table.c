#include "arch/frame_table.h"

#include "arch/frame_entry.h"
#include "target/frame_index.h"

#include <string.h>

#define MAX_TABLE_BYTES (256 << 20) /* libdw reads a table whole */

struct frame_table {
    Dwarf_CFI *cfi;
    Elf_Data *entries;
    uint64_t address, index_address;

    /* Without an index libdw walks the entries, so all of them have been checked. */
    const struct frame_index_entry *index;
    uint32_t count;
};

/* Finds the sections that libdw will. It would inflate their names, and in a file without them
 * would read all of it. An index counts only if it comes first. */
static bool find_sections(const struct elf_file *file, unsigned *entries, unsigned *index)
{
    size_t names;

    if (elf_getshdrstrndx(file->elf, &names) || !names || !file->names->len ||
        !elf_section_at(file, names) || elf_section_at(file, names)->sh_flags & SHF_COMPRESSED)
        return false;
    for (*entries = 1; *entries < file->sections->len; ++*entries) {
        const char *name = elf_strptr(file->elf, names, elf_section_at(file, *entries)->sh_name);
        if (g_strcmp0(name, ".eh_frame") == 0)
            return true;
        *index = g_strcmp0(name, ".eh_frame_hdr") == 0 ? *entries : *index;
    }
    return false;
}

/* libelf keeps the bytes, so libdw gets these very ones even if the file changes. */
static Elf_Data *read_section(const struct elf_file *file, unsigned number)
{
    Elf_Data *data = elf_section_at(file, number)->sh_size <= MAX_TABLE_BYTES
                         ? elf_rawdata(elf_getscn(file->elf, number), NULL)
                         : NULL;

    return data && data->d_buf ? data : NULL;
}

/* False unless libdw's search of it is sure to end at the same entry as entry_at(). */
static bool use_index(struct frame_table *table, const Elf_Data *data)
{
    const struct frame_index *head = data ? data->d_buf : NULL;

    if (!head || data->d_size < sizeof *head || !frame_index_is_usual(head) ||
        table->index_address + offsetof(struct frame_index, eh_frame) + head->eh_frame !=
            table->address ||
        head->count > (data->d_size - sizeof *head) / sizeof *table->index)
        return false;
    table->index = (const void *)(head + 1);
    table->count = head->count;
    for (uint32_t i = 1; i < table->count; i++)
        if (table->index_address + table->index[i - 1].function >
            table->index_address + table->index[i].function)
            return false;
    return true;
}

struct frame_table *frame_table_open(const struct elf_file *file)
{
    unsigned entries, index = 0;

    if (!find_sections(file, &entries, &index))
        return NULL;
    struct frame_table table = {.entries = read_section(file, entries),
                                .address = elf_section_at(file, entries)->sh_addr,
                                .index_address = elf_section_at(file, index)->sh_addr};

    if (table.entries && (index ? use_index(&table, read_section(file, index))
                                : frame_entries_are_modest(table.entries)))
        table.cfi = dwarf_getcfi_elf(file->elf);
    return table.cfi ? g_memdup2(&table, sizeof table) : NULL;
}

void frame_table_free(struct frame_table *table)
{
    dwarf_cfi_end(table->cfi);
    g_free(table);
}

/* The offset of the last entry that starts at or before the address; beyond the table if none. */
static uint64_t entry_at(const struct frame_table *table, uint64_t address)
{
    uint32_t low = 0, high = table->count;

    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (table->index_address + table->index[middle].function <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? table->index_address + table->index[low - 1].description - table->address
               : UINT64_MAX;
}

Dwarf_Frame *frame_table_find(const struct frame_table *table, uint64_t address)
{
    Dwarf_Frame *frame;

    if (table->index && !frame_entry_is_modest(table->entries, entry_at(table, address)))
        return NULL;
    return dwarf_cfi_addrframe(table->cfi, address, &frame) ? NULL : frame;
}
