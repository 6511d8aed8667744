#include "fuzz.h"

#include "cli/verbose_spec.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define WINDOW_BYTES 64

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);

/* Most of libFuzzer's own changes move the bytes after them, which spoils a file or a record whole.
 * And it seldom comes upon the numbers at which arithmetic overflows. */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed)
{
    if (size < WINDOW_BYTES || seed % 4 == 0)
        return LLVMFuzzerMutate(bytes, size, room);
    if (seed % 4 == 1) {
        LLVMFuzzerMutate(bytes + rand_r(&seed) % (size - WINDOW_BYTES + 1), WINDOW_BYTES,
                         WINDOW_BYTES);
        return size;
    }
    const unsigned width = 1U << rand_r(&seed) % 4;
    const uint64_t sign = UINT64_C(1) << (8 * width - 1);
    const uint64_t extremes[] = {
        0, 1, 2, -1, -2, sign, sign - 1, sign / 2, sign >> (4 * width - 1)};
    const uint64_t *extreme = &extremes[rand_r(&seed) % G_N_ELEMENTS(extremes)];
    memcpy(bytes + rand_r(&seed) % (size / width) * width, extreme, width);
    return size;
}

int memory_file(const void *bytes, size_t size)
{
    const int fd = memfd_create("fuzz", 0);

    g_assert(pwrite(fd, bytes, size, 0) == (ssize_t)size);
    return fd;
}

char *path_of_descriptor(int fd)
{
    return g_strdup_printf("/proc/self/fd/%d", fd);
}

void select_everything(struct selection *selection)
{
    selection_init(selection);
    g_assert(verbose_spec_apply(selection, "all,vars,sample,step", NULL));
    selection->filter.kinds |= KIND_BIT(KIND_FINDING) | SCOPE_KINDS;
    selection->filter.python = true;
    selection->filter.value_kinds = TARGET_KINDS;
    selection->filter.find = FIND_BOTH;
    selection->watched_var = EVERY_VAR;
    selection->unfinished = true;
}

const GPtrArray *plan_file(struct catalog *catalog, const char *path)
{
    const GPtrArray *sources = catalog_examine_file(catalog, path, NULL);
    g_auto(Selection) selection;

    select_everything(&selection);
    for (unsigned i = 0; sources && i < sources->len; i++) {
        struct source *source = sources->pdata[i];
        source->probes->plan(source, &selection, NULL);
    }
    return sources;
}
