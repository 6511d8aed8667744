/* An input is a run of ring records, as tap.c wrote them into the folder $FUZZ_RING.
 *
 * A target controls the bytes that BPF copies, but not the sizes and numbers that BPF puts around
 * them. So a record must have the form of a real one, and gets those fields back from it. */
#include "fuzz.h"

#include "common/contents.h"
#include "halide/halide.h"
#include "litert/litert.h"
#include "onednn/onednn.h"

#include "session/reader.h"

#include <bpf/libbpf.h>
#include <string.h>
#include <sys/eventfd.h>

static struct source *sources[UINT16_MAX + 1];
static struct tt_control control;
static int idle_fd;
static const uint8_t *input;
static size_t input_size;

static int read_input(struct reader *reader);

/* The real reader, with the input in place of the kernel. */
#define catalog_source(catalog, id) ((void)(catalog), sources[id])
#define programs_map_fd(programs, name) idle_fd
#define programs_control(programs) ((void)(programs), &control)
#define ring_buffer__new(...) ((void *)&idle_fd)
#define ring_buffer__consume(ring) read_input(reader)
#define ring_buffer__free(ring)
#include "session/reader.c" /* NOLINT(bugprone-suspicious-include) */

static struct catalog *catalog;
static char *real_records;
static GHashTable *real_by_form;

static bool is_from(const struct envelope *envelope, const char *runtime)
{
    return sources[envelope->source] && !strcmp(sources[envelope->source]->runtime->name, runtime);
}

static bool is_header_packet(const struct envelope *envelope)
{
    return envelope->type == RECORD_PACKET && is_from(envelope, "probes");
}

static void *form_of(const struct envelope *envelope)
{
    const uint64_t size = is_header_packet(envelope) ? 0 : envelope->size;

    return GSIZE_TO_POINTER(size << 40 | (uint64_t)envelope->type << 32 |
                            (uint64_t)envelope->source << 16 | envelope->function);
}

static size_t padded_size(const struct envelope *envelope)
{
    return sizeof *envelope + (envelope->size + UINT64_C(7)) / 8 * 8;
}

/* False if the value has a size that BPF would not have given it. */
static bool restore_halide(struct halide_step *step, const struct halide_step *real)
{
    const struct halide_trace_event event = step->event;
    const uint32_t value_size =
        event.code <= TT_STEP_STORE ? event.type.lanes * ((event.type.bits + 7) / 8) : 0;

    *step = *real;
    step->event = event;
    return step->value_size == (value_size <= HALIDE_MAX_VALUE ? value_size : 0);
}

static void restore_litert(struct litert_call *call, const struct litert_call *real)
{
    struct litert_tensor *tensors = (void *)(call + 1);
    const struct litert_call changed = *call;

    *call = *real;
    call->code = changed.code;
    call->variant = changed.variant;
    for (unsigned i = 0; i < call->count; i++)
        tensors[i].rank = CLAMP(tensors[i].rank, UNKNOWN_RANK, TT_MAX_RANK);
}

static void restore_onednn(struct onednn_primitive *primitive, const struct onednn_primitive *real)
{
    const size_t sizes = offsetof(struct onednn_primitive, arguments_size);

    memcpy((char *)primitive + sizes, (const char *)real + sizes, sizeof *real - sizes);
    for (size_t at = sizeof *real; at < sizeof *real + real->arguments_size;) {
        struct onednn_argument *argument = (void *)((char *)primitive + at);
        argument->md_size = ((const struct onednn_argument *)((const char *)real + at))->md_size;
        at += sizeof *argument + argument->md_size;
    }
}

/* False if BPF could not have sent the record. */
static bool restore(struct envelope *envelope, const struct envelope *real)
{
    void *payload = envelope + 1;
    const void *original = real + 1;

    if (envelope->type == RECORD_CONTENTS)
        memcpy(payload, original, sizeof(struct chunk));
    else if (envelope->type == RECORD_SCAN)
        memcpy(payload, original, sizeof(struct scan));
    else if (envelope->type == RECORD_PACKET && is_from(envelope, "halide"))
        return restore_halide(payload, original);
    else if (envelope->size && is_from(envelope, "litert"))
        restore_litert(payload, original);
    else if (envelope->size && is_from(envelope, "onednn") && envelope->function >= ONEDNN_COMPILE)
        memcpy(payload, original,
               MIN(envelope->size, offsetof(struct onednn_partition, engine_kind)));
    else if (envelope->size && envelope->type != RECORD_POINT && is_from(envelope, "onednn"))
        restore_onednn(payload, original);
    return !is_header_packet(envelope) || envelope->size <= TT_WIRE_MAX_PACKET;
}

static void find_source(const char *line)
{
    g_auto(GStrv) words = g_strsplit(line, " ", 3);
    const GPtrArray *found = plan_file(catalog, words[2]);

    for (unsigned i = 0; i < found->len; i++)
        if (((struct source *)found->pdata[i])->runtime == runtime_by_name(words[1]))
            sources[strtol(words[0], NULL, 10)] = found->pdata[i];
}

/* Each record has memory of exactly its size, so that a read beyond it is caught. */
static int read_input(struct reader *reader)
{
    struct envelope head;

    for (size_t done = 0; input_size - done >= sizeof head; done += padded_size(&head)) {
        memcpy(&head, input + done, sizeof head);
        if (padded_size(&head) > input_size - done)
            break;
        const struct envelope *real = g_hash_table_lookup(real_by_form, form_of(&head));
        g_autofree struct envelope *envelope = g_memdup2(input + done, sizeof head + head.size);
        if (real && restore(envelope, real))
            read_record(reader, envelope, sizeof head + head.size);
    }
    return 0;
}

static uint64_t count_events(const uint8_t *records, size_t size)
{
    g_auto(Selection) selection;

    select_everything(&selection);
    struct sink *sink = checked_outputs_new(&selection);
    g_autoptr(Pipeline) pipeline = pipeline_new(sink, &selection, 0, EVENTS_LIVE);
    struct reader *reader = reader_new(NULL, catalog, pipeline, NULL, 0, NULL);
    input = records;
    input_size = size;
    reader->finishing = true;
    reader->finished_ns = INT64_MAX;
    sink->begin(sink, &(struct trace_origin){.host = "", .command = ""});
    reader_run(reader);
    sink->end(sink, NULL);
    reader_free(reader);
    sink->free(sink);
    return pipeline->delivery.shown;
}

int LLVMFuzzerInitialize(G_GNUC_UNUSED int *argc, G_GNUC_UNUSED char ***argv)
{
    g_autofree char *names = read_tapped("sources", NULL);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(names), "\n", -1);
    size_t size;

    catalog = catalog_new(NULL);
    for (char **line = lines; *line; line++)
        find_source(*line);
    real_records = read_tapped("records", &size);
    real_by_form = g_hash_table_new(NULL, NULL);
    for (char *next = real_records; next < real_records + size; next += padded_size((void *)next)) {
        g_assert(sources[((struct envelope *)next)->source]);
        g_hash_table_insert(real_by_form, form_of((void *)next), next);
    }
    idle_fd = eventfd(0, 0);
    /* Or the fuzzer would be testing nothing. */
    g_assert(count_events((const uint8_t *)real_records, size));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    count_events(bytes, size);
    return 0;
}
