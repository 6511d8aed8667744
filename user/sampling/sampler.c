#include "sampling/sampler.h"

#include "base/clock.h"
#include "context/sampled_stacks.h"
#include "sampling/address_space.h"
#include "sampling/threads.h"
#include "sampling/timers.h"
#include "sampling/usage.h"
#include "sampling/waits.h"

#define FLUSH_NS (250 * NS_PER_MS)

/* A JIT compiler maps code all the time, so mappings are read at most this often. */
#define REREAD_NS (200 * NS_PER_MS)

struct process {
    struct process_memory memory;
    uint64_t epoch;
    struct address_space *space;
    struct interpreter python;
    uint64_t code_pages, read_ns; /* when its mappings were read */
    struct threads *threads;
    struct usage_limits limits;
    uint64_t lost;
};

struct sampler {
    struct programs *programs;
    struct stage *stages;
    uint64_t period_ns;
    bool only_python;
    struct timers *timers; /* NULL until it is needed */
    struct images *images;
    struct sampled_stacks *stacks;
    struct context_variants *variants;
    GHashTable *processes; /* by pid */
    struct event *event;
    uint64_t flushed_ns;
};

static void process_free(void *pointer)
{
    struct process *process = pointer;

    threads_free(process->threads);
    address_space_free(process->space);
    g_free(process);
}

struct sampler *sampler_new(struct programs *programs, struct stage *stages, uint32_t hz,
                            bool only_python)
{
    struct sampler *sampler = g_new(struct sampler, 1);

    *sampler = (struct sampler){.programs = programs,
                                .stages = stages,
                                .period_ns = NS_PER_SECOND / hz,
                                .only_python = only_python,
                                .images = images_new(),
                                .stacks = sampled_stacks_new(),
                                .variants = context_variants_new(),
                                .processes = g_hash_table_new_full(NULL, NULL, NULL, process_free),
                                .event = event_new()};
    return sampler;
}

void sampler_free(struct sampler *sampler)
{
    g_clear_pointer(&sampler->timers, timers_free);
    g_hash_table_unref(sampler->processes);
    context_variants_free(sampler->variants);
    sampled_stacks_free(sampler->stacks);
    images_free(sampler->images);
    event_free(sampler->event);
    g_free(sampler);
}

bool sampler_prepare(struct sampler *sampler, GError **error)
{
    if (!sampler->timers)
        sampler->timers = timers_new(sampler->programs, sampler->period_ns, error);
    return sampler->timers;
}

/* True if it has just found the interpreter. */
static bool read_mappings(struct process *process)
{
    address_space_update(process->space);
    process->read_ns = monotonic_ns();
    if (process->python.layout)
        return false;
    process->python = address_space_interpreter(process->space);
    process->memory.memory.layout = process->python.layout;
    return process->python.layout;
}

bool sampler_add(struct sampler *sampler, pid_t pid, GError **error)
{
    if (g_hash_table_contains(sampler->processes, GINT_TO_POINTER(pid)))
        return true;
    struct process *process = g_new(struct process, 1);

    *process = (struct process){process_memory(pid, NULL), python_mix(monotonic_ns(), pid),
                                address_space_new(sampler->images, pid),
                                .threads = threads_new(sampler->stages, pid, sampler->period_ns)};
    const bool has_python = read_mappings(process), is_wanted = has_python || !sampler->only_python;
    if (is_wanted && sampler_prepare(sampler, error)) {
        if (has_python)
            timers_set_python(sampler->timers, pid, process->python.layout);
        if (timers_add(sampler->timers, pid, error))
            return g_hash_table_insert(sampler->processes, GINT_TO_POINTER(pid), process);
    }
    process_free(process);
    return !is_wanted;
}

static struct event *start_event(struct sampler *sampler, pid_t pid, uint64_t time_ns)
{
    event_reset(sampler->event);
    sampler->event->id = event_next_id();
    sampler->event->pid = pid;
    sampler->event->time_ns = time_ns;
    return sampler->event;
}

static void report_losses(struct sampler *sampler, struct process *process, uint64_t now_ns)
{
    const uint64_t lost = timers_lost(sampler->timers, process->memory.pid);
    const uint64_t ns = MIN((lost - process->lost) * sampler->period_ns, FLUSH_NS);

    if (lost <= process->lost)
        return;
    struct event *gap = start_event(sampler, process->memory.pid, now_ns - ns);
    gap->kind = KIND_GAP;
    gap->name = SAMPLES_GAP_NAME;
    gap->timed = true;
    gap->duration_ns = ns;
    event_add_int(gap, COUNT_KEY, (int64_t)(lost - process->lost));
    stage_end(sampler->stages, gap);
    process->lost = lost;
}

void sampler_remove(struct sampler *sampler, pid_t pid)
{
    GHashTableIter processes;
    struct process *process;

    g_hash_table_iter_init(&processes, sampler->processes);
    while (g_hash_table_iter_next(&processes, NULL, (void **)&process)) {
        if (pid && process->memory.pid != pid)
            continue;
        report_losses(sampler, process, monotonic_ns());
        timers_remove(sampler->timers, process->memory.pid);
        g_hash_table_iter_remove(&processes);
    }
}

static void find_position(struct sampler *sampler, struct process *process,
                          const struct envelope *envelope, struct position *position)
{
    const struct tt_sample *sample = (const void *)(envelope + 1);
    const struct sampled_frame *frames = (const void *)(sample + 1);
    const struct stack_copy stack = {sample->ip,
                                     sample->sp,
                                     sample->bp,
                                     sample->stack_address,
                                     (const void *)(frames + sample->frame_count),
                                     sample->stack_size};
    const struct meaning *calls[MAX_NATIVE_FRAMES];

    if (sample->code_pages != process->code_pages &&
        (!process->code_pages || envelope->time_ns > process->read_ns + REREAD_NS)) {
        process->code_pages = sample->code_pages;
        if (read_mappings(process))
            timers_set_python(sampler->timers, process->memory.pid, process->python.layout);
    }
    const unsigned count = address_space_calls(process->space, &stack, calls);
    struct context *context = sampled_stacks_find(sampler->stacks, &process->memory, process->epoch,
                                                  envelope, frames, sample->frame_count);

    position_find(position, calls, count, context, sampler->variants);
    position->wait = wait_of(sample, &process->python);
}

void sampler_decode(struct sampler *sampler, const struct envelope *envelope)
{
    struct process *process =
        g_hash_table_lookup(sampler->processes, GUINT_TO_POINTER(envelope->pid));
    const struct tt_sample *sample = (const void *)(envelope + 1);
    struct position position = {0};

    if (!process)
        return;
    if (!sample->is_unmoved)
        find_position(sampler, process, envelope, &position);
    threads_add(process->threads, envelope, sample, sample->is_unmoved ? NULL : &position);
}

void sampler_flush(struct sampler *sampler, uint64_t now_ns)
{
    GHashTableIter processes;
    struct process *process;

    if (now_ns < sampler->flushed_ns + FLUSH_NS)
        return;
    sampler->flushed_ns = now_ns;
    g_hash_table_iter_init(&processes, sampler->processes);
    while (g_hash_table_iter_next(&processes, NULL, (void **)&process)) {
        threads_flush(process->threads, now_ns);
        report_losses(sampler, process, now_ns);
        if (usage_describe(start_event(sampler, process->memory.pid, now_ns), &process->limits))
            stage_end(sampler->stages, sampler->event);
    }
}
