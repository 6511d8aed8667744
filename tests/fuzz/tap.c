/* A reader that makes seeds for fuzz_records.c. It copies each record, padded to 8 bytes, to
 * $FUZZ_RING/records, and names each source in a line of $FUZZ_RING/sources. */
#include <bpf/libbpf.h>

static int tap(void *context, void *bytes, size_t size);

#define ring_buffer__new(fd, callback, context, options) ring_buffer__new(fd, tap, context, options)
#include "session/reader.c" /* NOLINT(bugprone-suspicious-include) */

static FILE *create(const char *name)
{
    g_autofree char *path = g_build_filename(g_getenv("FUZZ_RING"), name, NULL);

    return fopen(path, "we");
}

static int tap(void *context, void *bytes, size_t size)
{
    static FILE *records, *sources;
    static bool named[UINT16_MAX + 1];
    const struct envelope *envelope = bytes;
    const struct source *source = source_of(context, envelope);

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
