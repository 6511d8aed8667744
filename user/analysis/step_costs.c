#include "analysis/step_costs.h"

#include "base/cache.h"

#define THREADS_KEPT 1024
#define PROCESSES_KEPT 4096
#define MAX_PLACES 10000
#define MAX_COSTS (16 * MAX_STEP_GROUPS)
#define MAX_WAITING 4096 /* samples or steps of one thread */

/* A thread cannot pass from one step to the next without running, so even a long sample of a wait
 * lies in one step: that of its last moment. */
struct held_sample {
    uint64_t time_ns, ns;
    const struct sampled_place *place;
    enum time_use use; /* in a call */
};

struct held_step {
    uint64_t start_ns, end_ns;
    struct step_cost *cost;
    bool is_turn;
};

/* A step comes after its samples, or before those that were held back. Each waits for the other. */
struct thread {
    GArray *samples, *steps;
    uint64_t last_end_ns;
};

struct process {
    bool has_steps, is_sampled;
    enum step_mark mark;
    uint64_t since_ns; /* the end of its first call after the latest gap, or 0 */
};

struct step_costs {
    struct step_groups *groups;
    GHashTable *by_group;
    GHashTable *places; /* a set */
    GStringChunk *texts;
    GString *scratch;
    struct cache *threads, *processes;
    uint64_t whole_since_ns; /* no gap or loss of all processes is later */
};

static void thread_free(void *pointer)
{
    struct thread *thread = pointer;

    g_array_unref(thread->samples);
    g_array_unref(thread->steps);
    g_free(thread);
}

static void cost_free(void *cost)
{
    g_hash_table_unref(((struct step_cost *)cost)->places);
    g_free(cost);
}

static gboolean places_equal(const void *first, const void *second)
{
    const struct sampled_place *a = first, *b = second;

    return a->state == b->state && a->is_in_operation == b->is_in_operation &&
           row_keys_equal(&a->key, &b->key);
}

struct step_costs *step_costs_new(void)
{
    struct step_costs *costs = g_new(struct step_costs, 1);

    *costs = (struct step_costs){
        .groups = step_groups_new(),
        .by_group = g_hash_table_new_full(NULL, NULL, NULL, cost_free),
        .places = g_hash_table_new_full(row_key_hash, places_equal, g_free, NULL),
        .texts = g_string_chunk_new(4096),
        .scratch = g_string_new(NULL),
        .threads = cache_new(THREADS_KEPT, thread_free),
        .processes = cache_new(PROCESSES_KEPT, g_free)};
    return costs;
}

void step_costs_free(struct step_costs *costs)
{
    step_groups_free(costs->groups);
    g_hash_table_unref(costs->by_group);
    g_hash_table_unref(costs->places);
    g_string_chunk_free(costs->texts);
    g_string_free(costs->scratch, true);
    cache_free(costs->threads);
    cache_free(costs->processes);
    g_free(costs);
}

static struct thread *thread_of(struct step_costs *costs, const struct event *event)
{
    struct thread *thread = cache_find(costs->threads, event_thread_key(event));

    if (thread)
        return thread;
    thread = g_new(struct thread, 1);
    *thread = (struct thread){g_array_new(false, false, sizeof(struct held_sample)),
                              .steps = g_array_new(false, false, sizeof(struct held_step))};
    cache_put(costs->threads, event_thread_key(event), thread, 1);
    return thread;
}

static struct process *process_of(struct step_costs *costs, const struct event *event)
{
    struct process *process = cache_find(costs->processes, event_process_key(event));

    if (!process)
        cache_put(costs->processes, event_process_key(event), process = g_new0(struct process, 1),
                  1);
    return process;
}

static void find_function(struct step_costs *costs, struct sampled_place *place,
                          const GArray *stack)
{
    for (unsigned i = 0; i < stack->len; i++) {
        const struct stack_frame *frame = stack_frame_at(stack, i);
        g_string_printf(costs->scratch, "%s:%u", frame->file, frame->line);
        if (strcmp(costs->scratch->str, place->key.context) != 0)
            continue;
        g_string_printf(costs->scratch, "%s %s", strrchr(frame->file, '/') ?: frame->file,
                        frame->function);
        place->function = g_string_chunk_insert_const(costs->texts, costs->scratch->str);
        place->line = frame->line;
        return;
    }
}

static const struct sampled_place *place_of(struct step_costs *costs, const struct event *sample)
{
    const struct grouping by_line = {BY_LINE, .keep_names = true, .sampled = true};
    struct sampled_place key = {row_key_of(&by_line, sample, costs->scratch), sample_state(sample),
                                sample_state(sample) == STATE_OPERATION ||
                                    event_text(sample, OPERATION_KEY),
                                .function = ""};
    struct sampled_place *place = g_hash_table_lookup(costs->places, &key);

    if (!place && g_hash_table_size(costs->places) >= MAX_PLACES) {
        key.key.runtime = key.key.component = key.key.context = "";
        key.key.name = "(other)";
        place = g_hash_table_lookup(costs->places, &key);
    }
    if (place)
        return place;
    place = g_memdup2(&key, sizeof key);
    place->key.runtime = g_string_chunk_insert_const(costs->texts, key.key.runtime);
    place->key.name = g_string_chunk_insert_const(costs->texts, key.key.name);
    place->function = place->key.context =
        g_string_chunk_insert_const(costs->texts, key.key.context);
    if (sample->context)
        find_function(costs, place, sample->context->stack);
    g_hash_table_add(costs->places, place);
    return place;
}

static void charge(const struct held_step *step, const struct held_sample *sample)
{
    const enum time_use use = sample->use == USE_IDLE && step->is_turn ? USE_BLOCKED : sample->use;
    GHashTable *places = step->cost->places;

    step->cost->ns[use] += (double)sample->ns;
    step->cost->waits += use == USE_BLOCKED;
    if (use > USE_BLOCKED)
        return;
    const uint64_t ns = GPOINTER_TO_SIZE(g_hash_table_lookup(places, sample->place)) + sample->ns;
    g_hash_table_insert(places, (void *)sample->place, GSIZE_TO_POINTER(ns));
}

static void settle(struct thread *thread)
{
    unsigned samples = 0, steps = 0;

    while (samples < thread->samples->len && steps < thread->steps->len) {
        const struct held_sample *sample =
            &g_array_index(thread->samples, struct held_sample, samples);
        const struct held_step *step = &g_array_index(thread->steps, struct held_step, steps);
        if (sample->time_ns > step->end_ns) {
            steps++;
            continue;
        }
        if (sample->time_ns > step->start_ns)
            charge(step, sample);
        samples++;
    }
    g_array_remove_range(thread->samples, 0, samples);
    g_array_remove_range(thread->steps, 0, steps);
}

static enum time_use use_of(const struct event *sample)
{
    const enum sample_state state = sample_state(sample);

    if (state != STATE_BLOCKED)
        return state == STATE_PREEMPTED ? USE_PREEMPTED : USE_CPU;
    return event_text(sample, OPERATION_KEY) || *event_context_text(sample, CONTEXT_MODULE) ||
                   strcmp(event_context_text(sample, CONTEXT_PHASE), PHASE_DATA) == 0
               ? USE_BLOCKED
               : USE_IDLE;
}

/* For a step that is very long: every second sample stands for two. */
static void thin_out(GArray *held)
{
    struct held_sample *samples = (void *)held->data;

    for (size_t i = 0; i < held->len / 2; i++) {
        samples[2 * i + 1].ns += samples[2 * i].ns;
        samples[i] = samples[2 * i + 1];
    }
    g_array_set_size(held, held->len / 2);
}

static void add_sample(struct step_costs *costs, const struct event *sample)
{
    struct thread *thread = thread_of(costs, sample);
    const struct held_sample held = {event_end_ns(sample), sample->duration_ns,
                                     place_of(costs, sample), use_of(sample)};

    process_of(costs, sample)->is_sampled = true;
    if (thread->samples->len == MAX_WAITING)
        thin_out(thread->samples);
    g_array_append_val(thread->samples, held);
    settle(thread);
}

/* NULL if there are too many. */
static struct step_cost *cost_for(struct step_costs *costs, uint64_t group)
{
    struct step_cost *cost = g_hash_table_lookup(costs->by_group, GSIZE_TO_POINTER(group));

    if (cost || !group || g_hash_table_size(costs->by_group) >= MAX_COSTS)
        return cost;
    cost = g_memdup2(&(struct step_cost){.places = g_hash_table_new(NULL, NULL)}, sizeof *cost);
    g_hash_table_insert(costs->by_group, GSIZE_TO_POINTER(group), cost);
    return cost;
}

/* False for a step whose samples cannot all be had. */
static bool admit(const struct step_costs *costs, struct process *process, const struct event *step)
{
    const enum step_mark mark = step_mark(step);
    /* The calls inside a first turn have taken its samples. */
    const bool replaces_others = process->has_steps && mark > process->mark;
    const bool is_first_call =
        !mark_gives_turns(mark) && process->since_ns <= costs->whole_since_ns;

    process->has_steps = true;
    process->mark = MAX(process->mark, mark);
    if (is_first_call || replaces_others)
        process->since_ns = event_end_ns(step);
    return !is_first_call && !replaces_others;
}

static void add_step(struct step_costs *costs, const struct event *step)
{
    struct process *process = process_of(costs, step);

    if (!admit(costs, process, step))
        return;
    struct thread *thread = thread_of(costs, step);
    const bool is_turn = mark_gives_turns(step_mark(step));
    const uint64_t since_ns = MAX(thread->last_end_ns, process->since_ns);
    const struct held_step held = {is_turn ? step->time_ns : MIN(since_ns, step->time_ns),
                                   event_end_ns(step),
                                   cost_for(costs, step_groups_add(costs->groups, step)), is_turn};

    if (!held.cost)
        return;
    held.cost->probe_ns += process->is_sampled ? (double)step->probe_ns : 0;
    held.cost->stretches += held.start_ns != thread->last_end_ns;
    thread->last_end_ns = held.end_ns;
    if (thread->steps->len == MAX_WAITING)
        g_array_remove_range(thread->steps, 0, MAX_WAITING / 2);
    g_array_append_val(thread->steps, held);
    settle(thread);
}

void step_costs_add(struct step_costs *costs, const struct event *event)
{
    if (event->kind == KIND_STEP)
        add_step(costs, event);
    else if (event->kind == KIND_SAMPLE &&
             g_strcmp0(event_text(event, BACKGROUND_KEY), "pool") != 0)
        add_sample(costs, event);
    else if (event->kind >= KIND_GAP && event->pid)
        process_of(costs, event)->since_ns = 0;
    else if (event->kind >= KIND_GAP)
        costs->whole_since_ns = MAX(costs->whole_since_ns, event_end_ns(event));
}

const struct step_cost *step_cost_of(const struct step_costs *costs, const struct step_group *group)
{
    return g_hash_table_lookup(costs->by_group, GSIZE_TO_POINTER(group->key));
}

GArray *step_costs_groups(const struct step_costs *costs)
{
    GArray *groups = step_groups_list(costs->groups);
    bool has_turns = false;

    for (unsigned i = 0; i < groups->len; i++)
        has_turns |= step_group_at(groups, i)->is_turn;
    for (unsigned i = groups->len; i-- > 0;) {
        const struct step_group *group = step_group_at(groups, i);
        if (group->is_turn != has_turns || !step_cost_of(costs, group))
            g_array_remove_index(groups, i);
    }
    return groups;
}
