/* ELF notes, and the USDT probes among them. */
#pragma once

#include "target/elf_file.h"

typedef void note_visitor(uint32_t type, const char *body, size_t size, void *context);

/* Visits the notes of one owner in the section of this name. */
void notes_visit(const struct elf_file *file, const char *section, const char *owner,
                 note_visitor *visit, void *context);

struct usdt_probe {
    uint64_t address, semaphore;  /* the semaphore is 0 if there is none */
    const char *name, *arguments; /* they last as long as the file */
};

/* An array of struct usdt_probe. */
GArray *usdt_probes(const struct elf_file *file, const char *provider);
