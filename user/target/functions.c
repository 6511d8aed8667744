#include "target/functions.h"

#include <string.h>
#include <unistd.h>

#define MAX_SYMBOL_BYTES (sizeof(Elf64_Sym) << 23)
#define MAX_NAME 4096

/* Functions are binned by where they start, since sorting half a million would delay the first
 * sample. */
#define BIN_BITS 12
#define MAX_BINS (1 << 20)
#define MAX_FUNCTION_BINS 256 /* how far back the start of a function is sought */
#define MAX_SEARCHED 65536

struct function {
    uint32_t start; /* from `base` */
    uint32_t size, name;
    uint32_t next; /* in its bin: an index plus 1, or 0 */
};

struct functions {
    const struct elf_file *file;
    const GElf_Shdr *names;
    uint64_t base;
    GArray *all;
    GArray *bins; /* the first of each, as `next` gives it */
};

static void add_symbols(const char *bytes, size_t size, G_GNUC_UNUSED uint64_t offset,
                        void *context)
{
    struct functions *functions = context;
    const Elf64_Sym *symbols = (const void *)bytes;

    for (const Elf64_Sym *each = symbols; each < symbols + size / sizeof *each; each++) {
        const uint64_t start = each->st_value - functions->base, bin = start >> BIN_BITS;
        if (ELF64_ST_TYPE(each->st_info) != STT_FUNC || each->st_shndx == SHN_UNDEF ||
            bin >= MAX_BINS)
            continue;
        if (bin >= functions->bins->len)
            g_array_set_size(functions->bins, bin + 1);
        uint32_t *first = &g_array_index(functions->bins, uint32_t, bin);
        const struct function function = {start, MIN(each->st_size, UINT32_MAX), each->st_name,
                                          *first};
        *first = g_array_append_val(functions->all, function)->len;
    }
}

/* The full table, or that of exports if the file is stripped. */
static const GElf_Shdr *best_table(const struct elf_file *file)
{
    const GElf_Shdr *table = elf_section_named(file, ".symtab");

    return table && table->sh_size <= MAX_SYMBOL_BYTES ? table : elf_section_named(file, ".dynsym");
}

struct functions *functions_read(const struct elf_file *file)
{
    const GElf_Shdr *table = best_table(file);
    const GElf_Phdr *first = elf_segment_of_type(file, PT_LOAD);
    struct functions *functions = g_new(struct functions, 1);

    *functions = (struct functions){file, table ? elf_section_at(file, table->sh_link) : NULL,
                                    first ? first->p_vaddr : 0,
                                    g_array_new(false, false, sizeof(struct function)),
                                    g_array_new(false, true, sizeof(uint32_t))};
    if (functions->names && table->sh_size <= MAX_SYMBOL_BYTES)
        elf_scan_section(file, table, 0, add_symbols, functions);
    return functions;
}

void functions_free(struct functions *functions)
{
    g_array_unref(functions->all);
    g_array_unref(functions->bins);
    g_free(functions);
}

/* Of aliases, the last in the table wins, as global symbols come after local ones. */
static const struct function *function_at(const struct functions *functions, uint64_t place)
{
    const uint64_t last_bin = place >> BIN_BITS;
    unsigned searched = 0;

    for (uint64_t bin = last_bin; bin <= last_bin && bin + MAX_FUNCTION_BINS > last_bin; bin--) {
        uint32_t next =
            bin < functions->bins->len ? g_array_index(functions->bins, uint32_t, bin) : 0;
        while (next && searched++ < MAX_SEARCHED) {
            const struct function *each = &g_array_index(functions->all, struct function, next - 1);
            if (place - each->start < each->size)
                return each;
            next = each->next;
        }
    }
    return NULL;
}

char *functions_name_at(const struct functions *functions, uint64_t address)
{
    const struct function *function = function_at(functions, address - functions->base);
    char name[MAX_NAME];

    if (!function || function->name >= functions->names->sh_size)
        return NULL;
    const ssize_t size = pread(functions->file->fd, name, sizeof name,
                               (off_t)(functions->names->sh_offset + function->name));
    return size > 0 && *name ? g_strndup(name, size) : NULL;
}
