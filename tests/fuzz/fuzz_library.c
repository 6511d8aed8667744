/* A real runtime's library, $FUZZ_LIBRARY, is too large to be an input. So an input is a list of
 * changes to those bytes of it that the tracer looks at closely: code, symbols and constants. */
#include "fuzz.h"

#include <string.h>
#include <unistd.h>

/* Longer reads are searches of whole sections. */
#define MAX_CLOSE_READ 4096

struct change {
    uint16_t read, within; /* which of the reads of the honest file, and where in it */
    uint8_t value;
} __attribute__((packed));

struct range {
    uint64_t offset, size;
};

static const char *library;
static GArray *reads; /* of struct range */
static bool learning;
static const struct change *changes, *changes_end;

ssize_t __real_pread(int fd, void *bytes, size_t size, off_t offset);

ssize_t __wrap_pread(int fd, void *bytes, size_t size, off_t offset)
{
    const ssize_t count = __real_pread(fd, bytes, size, offset);

    if (count <= 0)
        return count;
    if (learning && count <= MAX_CLOSE_READ)
        g_array_append_vals(reads, &(struct range){offset, count}, 1);
    for (const struct change *change = changes; change != changes_end; change++) {
        const struct range *range =
            &g_array_index(reads, struct range, (uint64_t)change->read * reads->len >> 16);
        const uint64_t place = range->offset + change->within % range->size - offset;
        if (place < (uint64_t)count)
            ((uint8_t *)bytes)[place] = change->value;
    }
    return count;
}

int LLVMFuzzerInitialize(G_GNUC_UNUSED int *argc, G_GNUC_UNUSED char ***argv)
{
    g_autoptr(Catalog) catalog = catalog_new(NULL);

    library = g_getenv("FUZZ_LIBRARY");
    reads = g_array_new(false, false, sizeof(struct range));
    learning = true;
    g_assert(plan_file(catalog, library)->len && reads->len);
    learning = false;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autoptr(Catalog) catalog = catalog_new(NULL);

    changes = (const void *)bytes;
    changes_end = changes + size / sizeof *changes;
    plan_file(catalog, library);
    return 0;
}
