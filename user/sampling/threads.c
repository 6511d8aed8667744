#include "sampling/threads.h"

#include "base/clock.h"

#include <math.h>
#include <unistd.h>

#define LATEST_TICK 10 /* in periods; time before that was not seen */
#define SILENCE 6      /* in periods */
#define POOL_MEMORY 3  /* for this many periods, a preempted pool thread explains a wait for it */

/* A thread is busy if it has lately run for this share of its time, and in more than one sample. */
#define BUSY_SHARE 0.02
#define LATELY_NS (5.0 * NS_PER_SECOND)

struct thread {
    uint32_t tid;
    struct position position;
    bool is_pool, runs_nodes;
    double running_ns, seen_ns; /* older time counts for less */
    uint64_t heard_ns;

    /* The sample that is held, if it has a length. */
    enum thread_status status;
    uint64_t held_ns;
};

struct threads {
    struct stage *stages;
    pid_t pid;
    uint64_t period_ns;
    GHashTable *by_tid;
    struct event *event;
    uint32_t lead;  /* the thread that stands for the process while all are blocked */
    bool has_model; /* some thread has been seen in an operation */
    uint64_t pool_preempted_ns;
};

static void thread_free(void *thread)
{
    position_clear(&((struct thread *)thread)->position);
    g_free(thread);
}

struct threads *threads_new(struct stage *stages, pid_t pid, uint64_t period_ns)
{
    struct threads *threads = g_new(struct threads, 1);

    *threads = (struct threads){.stages = stages,
                                .pid = pid,
                                .period_ns = period_ns,
                                .by_tid = g_hash_table_new_full(NULL, NULL, NULL, thread_free),
                                .event = event_new(),
                                .lead = pid};
    return threads;
}

void threads_free(struct threads *threads)
{
    threads_flush(threads, 0);
    g_hash_table_unref(threads->by_tid);
    event_free(threads->event);
    g_free(threads);
}

static bool is_busy(const struct threads *threads, const struct thread *thread)
{
    return thread->running_ns > BUSY_SHARE * thread->seen_ns &&
           thread->running_ns > 1.5 * (double)threads->period_ns;
}

/* A thread that lives is heard of at every tick, so a silent lead has ended. The first thread
 * then takes its place. */
static bool is_lead(const struct threads *threads, const struct thread *thread)
{
    const struct thread *lead =
        g_hash_table_lookup(threads->by_tid, GUINT_TO_POINTER(threads->lead));
    const bool has_lead = lead && lead->heard_ns + SILENCE * threads->period_ns > thread->heard_ns;

    return thread->tid == (has_lead ? lead->tid : (uint32_t)threads->pid);
}

static bool is_idle(const struct threads *threads, const struct thread *thread,
                    const struct event *sample)
{
    return sample_state(sample) == STATE_BLOCKED && !is_lead(threads, thread) &&
           !is_busy(threads, thread) && !thread->position.operation &&
           !*event_context_text(sample, CONTEXT_MODULE) &&
           g_strcmp0(event_text(sample, WAIT_KEY), "gil") != 0;
}

static void pass_on(struct threads *threads, struct thread *thread)
{
    struct event *sample = threads->event;

    if (!thread->held_ns)
        return;
    event_reset(sample);
    sample->id = event_next_id();
    sample->pid = threads->pid;
    sample->tid = thread->tid;
    sample->timed = true;
    sample->duration_ns = thread->held_ns;
    sample->time_ns = thread->heard_ns - thread->held_ns;
    thread->held_ns = 0;
    position_describe(
        &thread->position, thread->status,
        sample->time_ns < threads->pool_preempted_ns + POOL_MEMORY * threads->period_ns, sample);
    if (thread->is_pool || is_idle(threads, thread, sample))
        event_add_text(sample, BACKGROUND_KEY, thread->is_pool ? "pool" : "idle");
    stage_end(threads->stages, sample);
}

static struct thread *thread_of(struct threads *threads, uint32_t tid)
{
    struct thread *thread = g_hash_table_lookup(threads->by_tid, GUINT_TO_POINTER(tid));

    if (!thread) {
        thread = g_memdup2(&(struct thread){.tid = tid}, sizeof *thread);
        g_hash_table_insert(threads->by_tid, GUINT_TO_POINTER(tid), thread);
    }
    return thread;
}

/* The lead is the thread that last ran an operation; until one has, the last that was busy. */
static void note_work(struct threads *threads, struct thread *thread, uint64_t ns)
{
    const double kept = exp(-(double)ns / LATELY_NS);
    const bool is_running = thread->status == THREAD_RUNNING;

    thread->seen_ns = kept * thread->seen_ns + (double)ns;
    thread->running_ns = kept * thread->running_ns + (double)(is_running ? ns : 0);
    if (thread->is_pool && thread->status == THREAD_READY)
        threads->pool_preempted_ns = thread->heard_ns;
    if (thread->is_pool || !is_running)
        return;
    threads->has_model |= thread->position.operation != NULL;
    if (thread->position.operation || (!threads->has_model && is_busy(threads, thread)))
        threads->lead = thread->tid;
}

void threads_add(struct threads *threads, const struct envelope *envelope,
                 const struct tt_sample *sample, struct position *position)
{
    struct thread *thread = thread_of(threads, envelope->tid);
    const uint64_t ns = sample->since_ns ? MIN(envelope->time_ns - sample->since_ns,
                                               LATEST_TICK * threads->period_ns)
                                         : threads->period_ns;

    if (position || sample->status != thread->status)
        pass_on(threads, thread);
    if (position) {
        position_clear(&thread->position);
        thread->position = *position;
        thread->is_pool |= position->is_pool_thread && envelope->tid != envelope->pid;
        /* A pool's thread that computes whole nodes does more than help another. */
        thread->runs_nodes |= position->is_in_node;
        thread->is_pool &= !thread->runs_nodes;
        thread->position.is_pool_thread = thread->is_pool;
    }
    thread->status = sample->status;
    thread->held_ns += ns;
    thread->heard_ns = envelope->time_ns;
    note_work(threads, thread, ns);
    if (sample->status == THREAD_RUNNING)
        pass_on(threads, thread);
}

static bool has_ended(const struct threads *threads, const struct thread *thread)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%u", threads->pid, thread->tid);

    return access(path, F_OK) != 0;
}

void threads_flush(struct threads *threads, uint64_t now_ns)
{
    GHashTableIter all;
    struct thread *thread;

    g_hash_table_iter_init(&all, threads->by_tid);
    while (g_hash_table_iter_next(&all, NULL, (void **)&thread)) {
        pass_on(threads, thread);
        if (now_ns >= thread->heard_ns + LATEST_TICK * threads->period_ns &&
            has_ended(threads, thread))
            g_hash_table_iter_remove(&all);
    }
}
