#include "target/elf_file.h"

#include <dwarf.h>
#include <string.h>
#include <unistd.h>

#define PIECE_BYTES (24 << 14)

/* A sparse file costs its maker nothing, so these bound the time and memory that one can take. Each
 * is several times what any real library needs. */
#define MAX_SEGMENTS 1024
#define MAX_NAMES_BYTES (16 << 20)
#define MAX_RELOCATION_BYTES (256 << 20)
#define MAX_SCANNED_BYTES (UINT64_C(4) << 30)

static bool is_ours(const Elf64_Ehdr *header)
{
    return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB &&
           header->e_machine == EM_X86_64 &&
           (header->e_type == ET_EXEC || header->e_type == ET_DYN);
}

static bool read_headers(struct elf_file *file)
{
    size_t segments, sections;

    elf_version(EV_CURRENT);
    file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
    if (elf_getphdrnum(file->elf, &segments) || elf_getshdrnum(file->elf, &sections))
        return false;

    g_array_set_size(file->segments, segments);
    g_array_set_size(file->sections, sections);
    for (size_t i = 0; i < segments; i++)
        gelf_getphdr(file->elf, (int)i, &g_array_index(file->segments, GElf_Phdr, i));
    for (size_t i = 0; i < sections; i++)
        gelf_getshdr(elf_getscn(file->elf, i), &g_array_index(file->sections, GElf_Shdr, i));
    return true;
}

/* libelf's elf_strptr() would read, and even inflate, a table of any size. */
static bool read_section_names(struct elf_file *file, const GElf_Shdr *table)
{
    if (!table)
        return true;
    if (table->sh_size > MAX_NAMES_BYTES)
        return false;
    g_string_set_size(file->names, table->sh_size);
    const ssize_t size = pread(file->fd, file->names->str, table->sh_size, (off_t)table->sh_offset);
    g_string_truncate(file->names, MAX(size, 0));
    return true;
}

/* Which limit the sections exceed, or NULL. */
static const char *excess_of_sections(const struct elf_file *file)
{
    const GElf_Shdr *constants = elf_section_named(file, ".rodata");
    uint64_t relocation_room = MAX_RELOCATION_BYTES;

    for (unsigned i = 0; i < file->sections->len; i++) {
        const GElf_Shdr *section = elf_section_at(file, i);
        if (section->sh_type == SHT_RELA && section->sh_flags & SHF_ALLOC &&
            __builtin_sub_overflow(relocation_room, section->sh_size, &relocation_room))
            return "256 MiB of relocations";
    }
    return constants && constants->sh_size > MAX_SCANNED_BYTES ? "4 GiB of constants" : NULL;
}

/* Prints a notice, since callers silently skip a mapping that fails to open as an ELF file. */
static bool refuse(const struct elf_file *file, const char *limit, GError **error)
{
    notice("%s is not examined: it has more than %s", file->path, limit);
    return fail(error, "%s", ALREADY_EXPLAINED);
}

static bool examine(struct elf_file *file, GError **error)
{
    Elf64_Ehdr header;

    if (pread(file->fd, &header, sizeof header, 0) != sizeof header || !is_ours(&header))
        return fail(error, "%s is not an x86-64 executable or shared library", file->path);
    if (header.e_phnum > MAX_SEGMENTS)
        return refuse(file, "1024 segments", error);
    /* The real count is then in a section header, and libelf would allocate for all of them at
     * once. */
    if (header.e_shoff && !header.e_shnum)
        return refuse(file, "65279 sections", error);
    if (!read_headers(file))
        return fail(error, "%s is damaged: %s", file->path, elf_errmsg(-1));
    if (!read_section_names(file, elf_section_at(file, header.e_shstrndx)))
        return refuse(file, "16 MiB of section names", error);

    const char *excess = excess_of_sections(file);
    return !excess || refuse(file, excess, error);
}

struct elf_file *elf_file_open(int fd, const char *path, GError **error)
{
    g_autoptr(ElfFile) file = g_new(struct elf_file, 1);

    *file = (struct elf_file){.path = g_strdup(path),
                              .fd = fd,
                              .segments = g_array_new(false, true, sizeof(GElf_Phdr)),
                              .sections = g_array_new(false, true, sizeof(GElf_Shdr)),
                              .names = g_string_new(NULL)};
    return examine(file, error) ? g_steal_pointer(&file) : NULL;
}

void elf_file_free(struct elf_file *file)
{
    elf_end(file->elf);
    close(file->fd);
    g_array_unref(file->segments);
    g_array_unref(file->sections);
    g_string_free(file->names, true);
    g_free(file->path);
    g_free(file);
}

const GElf_Phdr *elf_segment_of_type(const struct elf_file *file, uint32_t type)
{
    for (unsigned i = 0; i < file->segments->len; i++)
        if (g_array_index(file->segments, GElf_Phdr, i).p_type == type)
            return &g_array_index(file->segments, GElf_Phdr, i);
    return NULL;
}

const GElf_Shdr *elf_section_at(const struct elf_file *file, size_t index)
{
    return index < file->sections->len ? &g_array_index(file->sections, GElf_Shdr, index) : NULL;
}

const GElf_Shdr *elf_section_named(const struct elf_file *file, const char *name)
{
    for (unsigned i = 0; i < file->sections->len; i++) {
        const GElf_Shdr *section = elf_section_at(file, i);
        if (section->sh_name < file->names->len &&
            strcmp(file->names->str + section->sh_name, name) == 0)
            return section;
    }
    return NULL;
}

uint64_t elf_code_bytes(const struct elf_file *file)
{
    uint64_t bytes = 0;

    for (unsigned i = 0; i < file->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
        bytes += segment->p_type == PT_LOAD && segment->p_flags & PF_X ? segment->p_filesz : 0;
    }
    return bytes;
}

static const GElf_Phdr *segment_holding(const struct elf_file *file, uint64_t address,
                                        uint32_t flags)
{
    for (unsigned i = 0; i < file->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
        if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags &&
            address >= segment->p_vaddr && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

uint64_t elf_offset_of(const struct elf_file *file, uint64_t address, uint32_t flags)
{
    const GElf_Phdr *segment = segment_holding(file, address, flags);

    return segment ? address - segment->p_vaddr + segment->p_offset : 0;
}

uint64_t elf_address_of_mapping(const struct elf_file *file, uint64_t offset)
{
    for (unsigned i = 0; i < file->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
        /* A mapping starts at a page, which may be before its segment does. */
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            offset + getpagesize() > segment->p_offset &&
            offset < segment->p_offset + segment->p_filesz)
            return segment->p_vaddr - segment->p_offset + offset;
    }
    return offset;
}

static ssize_t read_some(const struct elf_file *file, uint64_t address, void *bytes, size_t size)
{
    const GElf_Phdr *segment = segment_holding(file, address, 0);

    if (!segment)
        return -1;
    const uint64_t within = address - segment->p_vaddr;
    return pread(file->fd, bytes, MIN(size, segment->p_filesz - within),
                 (off_t)(segment->p_offset + within));
}

bool elf_read(const struct elf_file *file, uint64_t address, void *bytes, size_t size)
{
    return read_some(file, address, bytes, size) == (ssize_t)size;
}

char *elf_read_string(const struct elf_file *file, uint64_t address, size_t limit)
{
    g_autofree char *bytes = g_malloc(limit);
    const ssize_t size = read_some(file, address, bytes, limit);

    return size > 0 && memchr(bytes, 0, size) ? g_strdup(bytes) : NULL;
}

void elf_scan_section(const struct elf_file *file, const GElf_Shdr *section, size_t overlap,
                      piece_visitor *visit, void *context)
{
    g_autofree char *piece = g_malloc(PIECE_BYTES + overlap);

    for (uint64_t offset = 0; offset < section->sh_size; offset += PIECE_BYTES) {
        const ssize_t size =
            pread(file->fd, piece, MIN(PIECE_BYTES + overlap, section->sh_size - offset),
                  (off_t)(section->sh_offset + offset));
        if (size <= 0)
            return;
        visit(piece, size, offset, context);
    }
}

/* .eh_frame_hdr, in the one encoding that linkers write: a sorted table of 32-bit offsets. */
struct frame_index {
    uint8_t version, pointer_encoding, count_encoding, table_encoding;
    int32_t eh_frame;
    uint32_t count;
};

struct frame_index_entry {
    int32_t function, description;
};

static bool frame_index_is_usual(const struct frame_index *index)
{
    return index->version == 1 && index->pointer_encoding == (DW_EH_PE_pcrel | DW_EH_PE_sdata4) &&
           index->count_encoding == DW_EH_PE_udata4 &&
           index->table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4);
}

struct frame_description {
    uint32_t length, common;
    int32_t function;
    uint32_t size;
};

/* Reading this many entries costs no more than reading one. */
#define ENTRIES_AT_ONCE 512

/* The last entry whose function starts at or before `offset`; zeros if there is none. */
static struct frame_index_entry find_frame(const struct elf_file *file, uint64_t table,
                                           uint32_t count, int64_t offset)
{
    struct frame_index_entry entries[ENTRIES_AT_ONCE], none = {0};

    while (count > ENTRIES_AT_ONCE) {
        const uint32_t half = count / 2;
        if (!elf_read(file, table + half * sizeof *entries, entries, sizeof *entries))
            return none;
        table += entries->function <= offset ? half * sizeof *entries : 0;
        count = entries->function <= offset ? count - half : half;
    }
    if (!elf_read(file, table, entries, count * sizeof *entries))
        return none;
    while (count && entries[count - 1].function > offset)
        count--;
    return count ? entries[count - 1] : none;
}

uint64_t elf_frame_entry_at(const struct elf_file *file, uint64_t address)
{
    const GElf_Phdr *segment = elf_segment_of_type(file, PT_GNU_EH_FRAME);
    struct frame_index index;

    if (!segment || !elf_read(file, segment->p_vaddr, &index, sizeof index) ||
        !frame_index_is_usual(&index))
        return 0;
    const struct frame_index_entry found = find_frame(
        file, segment->p_vaddr + sizeof index, index.count, (int64_t)(address - segment->p_vaddr));
    return found.description ? segment->p_vaddr + found.description : 0;
}

bool elf_function_bounds(const struct elf_file *file, uint64_t address, uint64_t *start,
                         uint64_t *size)
{
    const uint64_t entry = elf_frame_entry_at(file, address);
    struct frame_description description;

    if (!entry || !elf_read(file, entry, &description, sizeof description))
        return false;
    *start = entry + offsetof(struct frame_description, function) + description.function;
    *size = description.size;
    return address - *start < *size;
}
