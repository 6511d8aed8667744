/* The stage that gives a context to work in a thread pool. An operation may have pool threads call
 * a library of kernels or compute its nodes, and those threads have no Python stack. Such a call
 * gets the context of the operation that its process is running, unless there are several. */
#include "decode/runtime.h"
#include "stages/pipeline.h"

#define MAX_RUNNING 1024 /* in one process */

struct running {
    uint64_t id;
    uint32_t tid;
    struct context *context;
};

struct pool_threads {
    struct stage stage;
    GHashTable *processes; /* by pid, a GArray of its outermost operations that have a context */
};

static void clear_running(void *running)
{
    context_unref(((struct running *)running)->context);
}

static bool is_outermost(const struct event *event)
{
    for (const struct event *span = event->enclosing; span; span = span->enclosing)
        if (!kind_is_scope(span->kind))
            return false;
    return !kind_is_scope(event->kind);
}

static bool is_kernel(const struct event *event)
{
    const struct runtime *runtime = runtime_by_name(event->runtime);

    return runtime && runtime->is_kernel_library;
}

static bool may_be_on_pool(const struct event *event)
{
    const struct runtime *runtime = runtime_by_name(event->runtime);

    return runtime && (runtime->is_kernel_library || runtime->has_executor_threads);
}

static GArray *running_in(const struct stage *stage, uint32_t pid)
{
    return g_hash_table_lookup(((const struct pool_threads *)stage)->processes,
                               GUINT_TO_POINTER(pid));
}

/* Replaces the thread's last operation too, in case its end was lost. */
static void note_running(struct stage *stage, const struct event *span)
{
    GArray *all = running_in(stage, span->pid);
    const struct running running = {span->id, span->tid, span->context};

    if (!all) {
        all = g_array_new(false, false, sizeof running);
        g_array_set_clear_func(all, clear_running);
        g_hash_table_insert(((struct pool_threads *)stage)->processes, GUINT_TO_POINTER(span->pid),
                            all);
    }
    for (unsigned i = all->len; i-- > 0;)
        if (g_array_index(all, struct running, i).tid == span->tid || all->len == MAX_RUNNING)
            g_array_remove_index_fast(all, i);
    context_ref(span->context);
    g_array_append_val(all, running);
}

static void begin(struct stage *stage, struct event *span)
{
    if (span->context && is_outermost(span) && !is_kernel(span)) {
        note_running(stage, span);
    } else if (!span->context && !span->enclosing && may_be_on_pool(span)) {
        const GArray *all = running_in(stage, span->pid);
        if (all && all->len == 1)
            event_set_context(span, g_array_index(all, struct running, 0).context);
    }
    stage_begin(stage->next, span);
}

static void end(struct stage *stage, struct event *event)
{
    GArray *all = event->context && is_outermost(event) ? running_in(stage, event->pid) : NULL;

    for (unsigned i = all ? all->len : 0; i-- > 0;)
        if (g_array_index(all, struct running, i).id == event->id)
            g_array_remove_index_fast(all, i);
    stage_end(stage->next, event);
}

static void reset(struct stage *stage, uint32_t pid, uint64_t time_ns)
{
    GHashTable *processes = ((struct pool_threads *)stage)->processes;

    if (pid)
        g_hash_table_remove(processes, GUINT_TO_POINTER(pid));
    else
        g_hash_table_remove_all(processes);
    stage_reset(stage->next, pid, time_ns);
}

static void pool_threads_free(struct stage *stage)
{
    g_hash_table_unref(((struct pool_threads *)stage)->processes);
    g_free(stage);
}

static struct stage *new_stage(const struct delivery *delivery)
{
    if (!delivery->selection->filter.python)
        return NULL;
    struct pool_threads *threads = g_new(struct pool_threads, 1);

    *threads = (struct pool_threads){
        {.begin = begin, .end = end, .reset = reset, .free = pool_threads_free},
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    return &threads->stage;
}

const struct stage_type pool_threads_stage = {.new_stage = new_stage, .is_recorded = true};
