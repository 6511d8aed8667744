/* An executable or library of a target. It may be hostile, or shrink while it is open, so it is
 * read in bounded pieces and never mapped. Addresses are the file's own, before loading. */
#pragma once

#include "base/error.h"

#include <gelf.h>

struct elf_file {
    char *path;      /* as the target sees it; another file may have that name by now */
    pid_t mapped_by; /* the process in which it was found, or 0 */
    int fd;
    Elf *elf;
    GArray *segments; /* of GElf_Phdr */
    GArray *sections; /* of GElf_Shdr */
    GString *names;   /* of the sections */
};

/* Takes ownership of `fd`. Fails for anything but an x86-64 executable or shared object. For one
 * beyond the size limits it also prints a notice. */
struct elf_file *elf_file_open(int fd, const char *path, GError **error);
void elf_file_free(struct elf_file *file);
typedef struct elf_file ElfFile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ElfFile, elf_file_free)

const GElf_Phdr *elf_segment_of_type(const struct elf_file *file, uint32_t type);
const GElf_Shdr *elf_section_at(const struct elf_file *file, size_t index);
const GElf_Shdr *elf_section_named(const struct elf_file *file, const char *name);

/* The total size of the executable segments. */
uint64_t elf_code_bytes(const struct elf_file *file);

/* The file offset of an address in a segment that has all of `flags`, such as PF_X; 0 if none. */
uint64_t elf_offset_of(const struct elf_file *file, uint64_t address, uint32_t flags);

/* The address at which an executable mapping of the file from this offset starts. */
uint64_t elf_address_of_mapping(const struct elf_file *file, uint64_t offset);

/* The bytes as stored, before relocation. False unless all of them are in the file. */
bool elf_read(const struct elf_file *file, uint64_t address, void *bytes, size_t size);

/* NULL unless a string of less than `limit` bytes is there. */
char *elf_read_string(const struct elf_file *file, uint64_t address, size_t limit);

/* Visits a section in pieces that each repeat the last `overlap` bytes of the one before. `offset`
 * counts from the section's start. Pieces start at multiples of 24, the size of a symbol and of a
 * relocation, when `overlap` is 0. */
typedef void piece_visitor(const char *bytes, size_t size, uint64_t offset, void *context);
void elf_scan_section(const struct elf_file *file, const GElf_Shdr *section, size_t overlap,
                      piece_visitor *visit, void *context);

/* The address of the last entry in .eh_frame whose function starts at or before an address; 0 if
 * there is none, or no index of them. */
uint64_t elf_frame_entry_at(const struct elf_file *file, uint64_t address);

/* The function around an address, from the unwind tables, which stripping leaves. */
bool elf_function_bounds(const struct elf_file *file, uint64_t address, uint64_t *start,
                         uint64_t *size);
