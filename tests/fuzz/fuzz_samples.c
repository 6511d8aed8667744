/* An input is what tap.c wrote to $FUZZ_RING/stacks: samples, each followed by the process's
 * answers to the reads that it led to. So registers, native stacks, Python's frames and its objects
 * are all the fuzzer's. The code is the real job's: a line of $FUZZ_RING/code has the start, end,
 * offset and path of a range. */
#include "fuzz.h"

#include "sampling/timers.h"
#include "stages/pipeline.h"
#include "target/process.h"

#include <fcntl.h>
#include <unistd.h>

/* The real sampler, with the input in place of the kernel. */
#define timers_new(programs, period_ns, error) ((void)(error), (void *)&code)
#define timers_free (GDestroyNotify) ignore
#define timers_add(...) true
#define timers_remove(...) (void)0
#define timers_set_python(...) (void)0
#define timers_lost(...) 0

static GArray *code; /* of struct mapping */

static void ignore(G_GNUC_UNUSED void *timers) {}

#include "sampling/sampler.c" /* NOLINT(bugprone-suspicious-include) */

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name */
GArray *__wrap_process_code_ranges(G_GNUC_UNUSED pid_t pid, G_GNUC_UNUSED GError **error)
{
    return g_array_ref(code);
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name */
int __wrap_process_locate_mapping(G_GNUC_UNUSED pid_t pid, const struct mapping *mapping,
                                  G_GNUC_UNUSED struct stat *status)
{
    return open(mapping->path, O_PATH);
}

/* False if BPF could not have sent the sample. Its stack is the rest of the record. */
static bool restore(struct envelope *envelope)
{
    struct tt_sample *sample = (void *)(envelope + 1);
    const size_t frames_size = envelope->size - sizeof *sample;

    if (envelope->size < sizeof *sample || sample->frame_count > PYTHON_MAX_FRAMES ||
        sample->frame_count * sizeof(struct sampled_frame) > frames_size)
        return false;
    envelope->pid = getpid();
    sample->stack_size = frames_size - sample->frame_count * sizeof(struct sampled_frame);
    sample->status %= THREAD_STOPPED + 1;
    *(uint8_t *)&sample->is_unmoved &= 1;
    return true;
}

struct witness {
    struct stage stage;
    const char *text;
    bool has_seen;
};

static void look(struct stage *stage, struct event *event)
{
    struct witness *witness = (struct witness *)stage;

    witness->has_seen |= strstr(event_text(event, NATIVE_KEY) ?: "", witness->text) ||
                         strstr(event_context_text(event, CONTEXT_MODULE), witness->text);
    stage_end(stage->next, event);
}

/* Whether a sample had the text in its native stack or its module. */
static bool run(const void *bytes, size_t size, const char *text)
{
    g_auto(Selection) selection;

    select_everything(&selection);
    struct sink *sink = checked_outputs_new(&selection);
    g_autoptr(Pipeline) pipeline = pipeline_new(sink, &selection, 0, EVENTS_LIVE);
    struct witness witness = {{.end = look, .next = pipeline->first}, .text = text};
    struct sampler *sampler = sampler_new(NULL, &witness.stage, DEFAULT_SAMPLE_HZ, false);

    sink->begin(sink, &(struct trace_origin){.host = "", .command = ""});
    sampler_add(sampler, getpid(), NULL);
    input_start(bytes, size);
    for (struct envelope *record; (record = input_take_record()); g_free(record))
        if (restore(record))
            sampler_decode(sampler, record);
    sampler_free(sampler);
    stage_reset(pipeline->first, 0, INT64_MAX);
    sink->end(sink, NULL);
    sink->free(sink);
    return witness.has_seen;
}

static void add_range(const char *line)
{
    g_auto(GStrv) words = g_strsplit(line, " ", 4);
    const struct mapping range = {
        g_strdup(words[3]), .inode = g_str_hash(words[3]), .start = strtoull(words[0], NULL, 16),
        .end = strtoull(words[1], NULL, 16), .offset = strtoull(words[2], NULL, 16)};

    g_array_append_val(code, range);
}

int LLVMFuzzerInitialize(G_GNUC_UNUSED int *argc, G_GNUC_UNUSED char ***argv)
{
    size_t size;
    g_autofree char *real = read_tapped("stacks", &size), *ranges = read_tapped("code", NULL);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(ranges), "\n", -1);

    code = g_array_new(false, false, sizeof(struct mapping));
    for (char **line = lines; *line; line++)
        add_range(*line);
    /* Or the fuzzer would never get far into a stack. */
    g_assert(run(real, size, g_getenv("FUZZ_EXPECTED")));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    run(bytes, size, "");
    return 0;
}
