/* Sends Halide's trace events to tensortrace, in batches. It needs tensortrace.h and nothing of
 * Halide's, and installs itself when it is loaded:
 *
 *   ahead of time   compile it into the file that holds Halide's runtime
 *   JIT             compile it into the program, or preload it as a shared library
 *   Python          load the shared library after `import halide`
 *
 * An event must reach the tracer between its parent's beginning and end, which may be on another
 * thread. So an event waits in its thread's batch only if this thread is sure to send the batch
 * before the parent ends. And a thread that meets another's scope first sends the batch in which
 * its beginning may wait, since Halide has no hook for every way of handing over work. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#define TT_RUNTIME "halide"
#include <tensortrace.h>

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ID_BLOCK 256
#define SET_JIT_HANDLERS \
    "_ZN6Halide8Internal16JITSharedRuntime20set_default_handlersERKNS_11JITHandlersE"

/* halide_trace_event_t, as in Halide 14 to 21. */
struct trace_event {
    const char *func;
    const void *value;
    const int32_t *coordinates;
    const char *tag;
    uint8_t type_code, bits;
    uint16_t lanes;
    int32_t code, parent, value_index, coordinate_count;
};

typedef int32_t trace_handler(void *context, const struct trace_event *event);
typedef int loop_body(void *context, int index, uint8_t *closure);
typedef int task_handler(void *context, loop_body *body, int index, uint8_t *closure);
typedef void error_handler(void *context, const char *message);

/* Halide::JITHandlers, with room to grow. */
struct jit_handlers {
    void *print, *malloc, *free;
    task_handler *do_task;
    void *do_par_for, *error;
    trace_handler *trace;
    void *others[25];
};

typedef struct jit_handlers jit_setter(const struct jit_handlers *handlers);

__attribute__((weak)) trace_handler *halide_set_custom_trace(trace_handler *handler);
__attribute__((weak)) task_handler *halide_set_custom_do_task(task_handler *handler);
__attribute__((weak)) error_handler *halide_set_error_handler(error_handler *handler);
__attribute__((weak)) jit_setter set_linked_jit_handlers __asm__(SET_JIT_HANDLERS);

static __thread struct thread {
    bool holding;     /* a batch is open */
    bool in_pipeline; /* that this thread began, and whose end sends the batch */
    unsigned tasks;   /* of parallel loops; each sends the batch as it ends */
    uint32_t last_id;
    unsigned scope_count;
    struct scope {
        int32_t id, parent;
    } scopes[TT_MAX_DEPTH];    /* that this thread began, and so will end */
    int32_t sent[32];          /* a cache of others' scopes whose beginnings are sent */
    int32_t first_waiting;     /* no beginning in the batch has an earlier id; 0 if it has none */
    struct tt_i_thread *batch; /* NULL unless it is in the list of threads */
    struct thread *next;
    pid_t tid;
    struct tt_span pipeline; /* of the JIT */
    char pipeline_name[TT_MAX_NAME + 1];
} this_thread;

/* The threads that have ever held a scope's beginning in their batch. */
static struct thread *threads;
static pthread_mutex_t threads_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t thread_exit;

static uint32_t ids_taken;
static bool layout_unknown;
static task_handler *next_aot_task, *next_jit_task;
static error_handler *next_error;

static void hold(struct thread *thread)
{
    if (!thread->holding)
        TT_BATCH_BEGIN();
    thread->holding = true;
}

static void release(struct thread *thread)
{
    if (thread->holding)
        TT_BATCH_END();
    thread->holding = false;
    TT_FLUSH();
    __atomic_store_n(&thread->first_waiting, 0, __ATOMIC_RELEASE);
}

static void lock_threads(void)
{
    pthread_mutex_lock(&threads_lock);
}

static void unlock_threads(void)
{
    pthread_mutex_unlock(&threads_lock);
}

static void list_thread(struct thread *thread)
{
    thread->tid = (pid_t)syscall(SYS_gettid);
    thread->batch = tt_i_share();
    if (!thread->batch)
        return;
    pthread_setspecific(thread_exit, thread);
    lock_threads();
    thread->next = threads;
    threads = thread;
    unlock_threads();
}

static void unlist_thread(void *thread)
{
    release(thread);
    lock_threads();
    for (struct thread **link = &threads; *link; link = &(*link)->next)
        if (*link == thread) {
            *link = (*link)->next;
            break;
        }
    unlock_threads();
    this_thread.batch = NULL;
}

static void forget_threads_in_child(void)
{
    threads = NULL;
    this_thread.batch = NULL;
    unlock_threads();
}

static void note_waiting_beginning(struct thread *thread, int32_t id)
{
    if (!thread->batch)
        list_thread(thread);
    if (!thread->first_waiting)
        __atomic_store_n(&thread->first_waiting, id, __ATOMIC_RELAXED);
}

/* Makes sure that the beginning of another thread's scope has been sent. */
static void send_beginning(struct thread *thread, int32_t id)
{
    int32_t *sent = &thread->sent[(uint32_t)id % (sizeof thread->sent / sizeof id)];

    if (*sent == id)
        return;
    lock_threads();
    for (struct thread *other = threads; other; other = other->next) {
        const int32_t first = __atomic_load_n(&other->first_waiting, __ATOMIC_ACQUIRE);
        if (other != thread && first && (uint32_t)id - (uint32_t)first <= INT32_MAX)
            tt_i_flush_shared(other->batch, other->tid);
    }
    unlock_threads();
    *sent = id;
}

static struct scope *own_scope(struct thread *thread, int32_t id)
{
    for (unsigned i = thread->scope_count; i-- > 0;)
        if (thread->scopes[i].id == id)
            return &thread->scopes[i];
    return NULL;
}

/* Tracks the scopes that the thread has open. True if the step may wait in the batch. */
static bool follow(struct thread *thread, const struct tt_step *step)
{
    const struct scope *parent = step->parent ? own_scope(thread, step->parent) : NULL;
    const bool waits = thread->tasks || (step->parent ? parent != NULL : thread->in_pipeline);

    if (step->parent && !parent)
        send_beginning(thread, step->parent);
    if (step->code <= TT_STEP_STORE || step->code == TT_STEP_TAG)
        return waits;
    if (step->code >= TT_STEP_BEGIN_PIPELINE)
        thread->in_pipeline = step->code == TT_STEP_BEGIN_PIPELINE;
    /* Each beginning has an even code. Some never end, and would fill the list: those of a failed
     * pipeline, and the realization that an async producer begins for itself. */
    if (step->code % 2 == 0) {
        thread->scope_count %= TT_MAX_DEPTH;
        thread->scopes[thread->scope_count++] = (struct scope){step->id, step->parent};
        /* A pipeline's beginning is sent at once, while the adapter's span around it is open. */
        if (!waits || step->code == TT_STEP_BEGIN_PIPELINE)
            return false;
        note_waiting_beginning(thread, step->id);
        return true;
    }
    if (!parent)
        return false;
    thread->scope_count = parent - thread->scopes;
    return thread->tasks || (thread->in_pipeline && own_scope(thread, parent->parent));
}

/* Threads take ids in blocks, so that they do not contend for the counter. */
static int32_t next_id(struct thread *thread)
{
    if (thread->last_id % ID_BLOCK == 0)
        thread->last_id = __atomic_fetch_add(&ids_taken, ID_BLOCK, __ATOMIC_RELAXED);
    return (int32_t)++thread->last_id;
}

static int dtype_of(const struct trace_event *event)
{
    static const uint8_t by_code_and_size[][4] = {{TT_I8, TT_I16, TT_I32, TT_I64},
                                                  {TT_U8, TT_U16, TT_U32, TT_U64},
                                                  {0, TT_F16, TT_F32, TT_F64},
                                                  {0, 0, 0, TT_POINTER},
                                                  {0, TT_BF16, 0, 0}};

    for (int size = 0; size < 4 && event->type_code < 5; size++)
        if (event->bits == 8 << size)
            return by_code_and_size[event->type_code][size];
    return event->bits == 1 ? TT_BOOL : TT_DTYPE_UNKNOWN;
}

/* After version 21 the lanes moved to where the code was, so a pipeline's first event looks like a
 * load or store of nothing. */
static inline bool is_readable(const struct trace_event *event)
{
    if (__atomic_load_n(&layout_unknown, __ATOMIC_RELAXED))
        return false;
    if ((uint32_t)event->code <= TT_STEP_TAG && (event->code > TT_STEP_STORE || event->lanes))
        return true;
    if (!__atomic_exchange_n(&layout_unknown, true, __ATOMIC_RELAXED))
        TT_WARN(TT_PIPELINE, "the bridge cannot read this Halide's trace events; use 14 to 21");
    return false;
}

static __attribute__((noinline)) int32_t send_step(const struct trace_event *event)
{
    if (!is_readable(event))
        return 0;
    struct thread *thread = &this_thread;
    const struct tt_step step = {.code = event->code,
                                 .id = next_id(thread),
                                 .parent = event->parent,
                                 .dtype = dtype_of(event),
                                 .lanes = event->lanes,
                                 .value_index = event->value_index,
                                 .coordinate_count = event->coordinate_count,
                                 .coordinates = event->coordinates,
                                 .value = event->value,
                                 .tag = event->tag};
    const bool waits = follow(thread, &step);

    if (waits)
        hold(thread);
    TT_STEP(event->func, &step);
    if (!waits)
        release(thread);
    return step.id;
}

static int32_t trace(void *context, const struct trace_event *event)
{
    (void)context;
    if (TT_WANTS(TT_KIND_REALIZATION, TT_PIPELINE))
        return send_step(event);
    /* The tracer may have left in the middle of a batch. */
    if (event->code == TT_STEP_END_PIPELINE) {
        this_thread.in_pipeline = false;
        release(&this_thread);
    }
    return 0;
}

/* Ends any span still open first: a pipeline that fails sends no end event, and cannot be told from
 * one that calls another. */
static void begin_span(struct thread *thread, const char *name)
{
    TT_END(&thread->pipeline, tt_attr("end", "unseen"));
    snprintf(thread->pipeline_name, sizeof thread->pipeline_name, "%s", name);
    thread->pipeline = TT_BEGIN(TT_PIPELINE, thread->pipeline_name);
}

/* The adapter times ahead-of-time pipelines, but cannot see JIT code. */
static int32_t trace_jit(void *context, const struct trace_event *event)
{
    if (event->code != TT_STEP_BEGIN_PIPELINE && event->code != TT_STEP_END_PIPELINE)
        return trace(context, event);
    if (event->code == TT_STEP_BEGIN_PIPELINE && TT_WANTS(TT_KIND_EXEC, TT_PIPELINE) &&
        is_readable(event))
        begin_span(&this_thread, event->func);
    const int32_t id = trace(context, event);
    if (event->code == TT_STEP_END_PIPELINE)
        TT_END(&this_thread.pipeline);
    return id;
}

static inline int run_task(task_handler *next, void *context, loop_body *body, int index,
                           uint8_t *closure)
{
    const bool traced = TT_WANTS(TT_KIND_REALIZATION, TT_PIPELINE);

    if (traced)
        this_thread.tasks++;
    const int status = next ? next(context, body, index, closure) : body(context, index, closure);
    if (traced) {
        this_thread.tasks--;
        release(&this_thread);
    }
    return status;
}

static int run_aot_task(void *context, loop_body *body, int index, uint8_t *closure)
{
    return run_task(next_aot_task, context, body, index, closure);
}

static int run_jit_task(void *context, loop_body *body, int index, uint8_t *closure)
{
    return run_task(next_jit_task, context, body, index, closure);
}

/* Sends the batch first, since the last events before a failure are the ones that explain it. */
static void report_error(void *context, const char *message)
{
    release(&this_thread);
    next_error(context, message);
}

/* Hooks only a runtime in the bridge's own file. The adapter traces any other, so its events would
 * show twice. */
static bool hook_aot(void)
{
    Dl_info runtime, bridge;

    if (!halide_set_custom_trace || !dladdr((void *)halide_set_custom_trace, &runtime) ||
        !dladdr(&ids_taken, &bridge) || runtime.dli_fbase != bridge.dli_fbase)
        return false;
    if (halide_set_custom_trace(trace) != trace && !next_aot_task) {
        next_aot_task = halide_set_custom_do_task(run_aot_task);
        next_error = halide_set_error_handler(report_error);
    }
    return true;
}

static int find_library(struct dl_phdr_info *library, size_t size, void *path)
{
    const char *name = strrchr(library->dlpi_name, '/');

    (void)size;
    *(const char **)path = library->dlpi_name;
    return name && strncmp(name, "/libHalide", strlen("/libHalide")) == 0;
}

/* Python loads libHalide with its symbols kept local. */
static jit_setter *find_jit_setter(void)
{
    const char *path;

    if (set_linked_jit_handlers || !dl_iterate_phdr(find_library, &path))
        return set_linked_jit_handlers;
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    return library ? (jit_setter *)dlsym(library, SET_JIT_HANDLERS) : NULL;
}

static bool hook_jit(void)
{
    jit_setter *set = find_jit_setter();

    if (!set)
        return false;
    struct jit_handlers handlers = set(&(const struct jit_handlers){0});
    if (handlers.do_task != run_jit_task)
        next_jit_task = handlers.do_task;
    handlers.do_task = run_jit_task;
    handlers.trace = trace_jit;
    set(&handlers);
    return true;
}

/* For a Halide that was loaded after the bridge; no pipeline may be running. Gives 0, or -1 if the
 * process has no Halide. */
__attribute__((visibility("default"))) int tensortrace_halide_install(void)
{
    const bool aot = hook_aot(), jit = hook_jit();

    return aot || jit ? 0 : -1;
}

static __attribute__((constructor)) void start(void)
{
    pthread_key_create(&thread_exit, unlist_thread);
    pthread_atfork(lock_threads, unlock_threads, forget_threads_in_child);
    tensortrace_halide_install();
}

static __attribute__((destructor)) void finish(void)
{
    TT_END(&this_thread.pipeline, tt_attr("end", "unseen"));
    release(&this_thread);
}
