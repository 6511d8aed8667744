/* A reader that makes seeds for fuzz_records.c. It copies each record, padded to 8 bytes, to
 * $FUZZ_RING/records, and names each source in a line of $FUZZ_RING/sources. The seed for
 * fuzz_python.c or fuzz_samples.c goes to $FUZZ_RING/stacks. */
#include <bpf/libbpf.h>
#include <sys/syscall.h>
#include <sys/uio.h>

static int tap(void *context, void *bytes, size_t size);

#define ring_buffer__new(fd, callback, context, options) ring_buffer__new(fd, tap, context, options)
#include "session/reader.c" /* NOLINT(bugprone-suspicious-include) */

static FILE *create(const char *name)
{
    g_autofree char *path = g_build_filename(g_getenv("FUZZ_RING"), name, NULL);

    return fopen(path, "we");
}

static FILE *stacks;

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name */
ssize_t __wrap_process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
                                const struct iovec *remote, unsigned long count,
                                unsigned long flags)
{
    const ssize_t done =
        syscall(SYS_process_vm_readv, pid, local, local_count, remote, count, flags);
    const bool succeeds = done == (ssize_t)local->iov_len;

    if (stacks) {
        fputc(succeeds, stacks);
        fwrite(local->iov_base, local->iov_len, succeeds, stacks);
    }
    return done;
}

static int tap(void *context, void *bytes, size_t size)
{
    static FILE *records, *sources;
    static bool named[UINT16_MAX + 1];
    const struct envelope *envelope = bytes;
    const struct source *source = source_of(context, envelope);

    if (envelope->type > RECORD_THREAD_END) {
        stacks = stacks ?: create("stacks");
        fwrite(bytes, sizeof *envelope + envelope->size, 1, stacks);
    }
    if (!source || envelope->type == RECORD_THREAD_END)
        return read_record(context, bytes, size);
    if (!records) {
        records = create("records");
        sources = create("sources");
    }
    if (!named[source->id])
        fprintf(sources, "%u %s %s\n", source->id, source->runtime->name, source->file->path);
    named[source->id] = true;
    fwrite(bytes, sizeof *envelope + envelope->size, 1, records);
    fwrite(&(uint64_t){0}, -envelope->size % 8, 1, records);
    return read_record(context, bytes, size);
}
