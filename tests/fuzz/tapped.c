/* Reads what tap.c wrote, and the inputs that are made from it. */
#include "fuzz.h"

#include <string.h>
#include <sys/uio.h>

static const uint8_t *input;
static size_t input_size;

void input_start(const void *bytes, size_t size)
{
    input = bytes;
    input_size = size;
}

static bool take(void *bytes, size_t size)
{
    if (size > input_size)
        return false;
    memcpy(bytes, input, size);
    input += size;
    input_size -= size;
    return true;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name */
ssize_t __wrap_process_vm_readv(G_GNUC_UNUSED pid_t pid, const struct iovec *local, ...)
{
    uint8_t succeeds;

    return take(&succeeds, 1) && succeeds && take(local->iov_base, local->iov_len)
               ? (ssize_t)local->iov_len
               : -1;
}

struct envelope *input_take_record(void)
{
    struct envelope head;

    if (!take(&head, sizeof head) || head.size > input_size)
        return NULL;
    struct envelope *record = g_malloc(sizeof head + head.size);

    *record = head;
    take(record + 1, head.size);
    return record;
}

char *read_tapped(const char *name, size_t *size)
{
    g_autofree char *path = g_build_filename(g_getenv("FUZZ_RING"), name, NULL);
    char *contents;

    g_assert(g_file_get_contents(path, &contents, size, NULL));
    return contents;
}
