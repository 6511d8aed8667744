#include "target/notes.h"

#include <string.h>

#define MAX_SECTION_BYTES (16 << 20)
#define NT_STAPSDT 3

void notes_visit(const struct elf_file *file, const char *section_name, const char *owner,
                 note_visitor *visit, void *context)
{
    const GElf_Shdr *section = elf_section_named(file, section_name);
    size_t owner_at, body_at;
    GElf_Nhdr note;

    if (!section || section->sh_type != SHT_NOTE)
        return;
    if (section->sh_size > MAX_SECTION_BYTES) {
        notice("%s: %s is not read: it has more than 16 MiB", file->path, section_name);
        return;
    }
    Elf_Data *data = elf_getdata(elf_getscn(file->elf, section - elf_section_at(file, 0)), NULL);
    for (size_t next = 0; data && (next = gelf_getnote(data, next, &note, &owner_at, &body_at));) {
        const char *bytes = data->d_buf;
        if (note.n_namesz == strlen(owner) + 1 && !memcmp(bytes + owner_at, owner, note.n_namesz))
            visit(note.n_type, bytes + body_at, note.n_descsz, context);
    }
}

struct usdt_search {
    const char *provider;
    const GElf_Shdr *base;
    GArray *probes;
};

static void collect_probe(uint32_t type, const char *body, size_t size, void *context)
{
    struct usdt_search *search = context;
    struct {
        uint64_t address, base, semaphore;
    } head;
    const char *strings[3], *next = body + sizeof head, *end = body + size;

    if (type != NT_STAPSDT || size <= sizeof head || end[-1])
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(strings); next += strlen(next) + 1) {
        if (next >= end)
            return;
        strings[i++] = next;
    }
    memcpy(&head, body, sizeof head);
    if (strcmp(strings[0], search->provider) != 0)
        return;

    /* A prelinked file has moved since the note was written, by as much as the base section has.
     * Linkers that discard that section leave a 0 in one place or the other. */
    const uint64_t base = search->base ? search->base->sh_addr : 0;
    const uint64_t shift = base && head.base ? base - head.base : 0;
    const struct usdt_probe probe = {
        head.address + shift, head.semaphore ? head.semaphore + shift : 0, strings[1], strings[2]};
    g_array_append_val(search->probes, probe);
}

GArray *usdt_probes(const struct elf_file *file, const char *provider)
{
    struct usdt_search search = {provider, elf_section_named(file, ".stapsdt.base"),
                                 g_array_new(false, false, sizeof(struct usdt_probe))};

    notes_visit(file, ".note.stapsdt", "stapsdt", collect_probe, &search);
    return search.probes;
}
