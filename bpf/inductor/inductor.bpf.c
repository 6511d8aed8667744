/* torch.compile: generated kernels, compiled regions, and compiles.
 *
 * The compiler is written in Python, so a compile is put together from the C++ that it calls:
 *
 *   NEW_FRAME        Dynamo offers a frame to the compiler, which skips most
 *   NEW_COUNTER      a wait counter starts to time a compile: its span begins
 *   GUARDS           for a recompile, each earlier version says why it does not fit
 *   COUNTER_STOP     the span ends, whether or not the compile succeeded
 *   NEW_CACHE_ENTRY  the result is kept; if no counter was seen to start, the span is sent now */
#include "inductor/inductor_objects.bpf.h"

#define COUNTER_PREFIX "pytorch.wait_counter.entire_"
#define COMPILE_HANDLE 2 /* a thread has one compile at a time, and no object has this address */
#define GUARD_REASONS 8  /* in a GuardDebugInfo, whose first byte says whether the guards held */

struct tt_inductor_thread {
    struct object_walk walk;
    uint64_t exec_id;
    uint64_t frame, frame_ns; /* the last that was offered, until its compile is sent */
    uint64_t object;          /* that a function is making, from its entry to its exit */
    uint64_t counter;         /* that times the open compile, */
    uint32_t starts;          /* and how often it is running, as compiles may nest */
    bool is_backward;
    bool is_sent; /* a compile has begun since that frame was offered */
    struct envelope envelope;
    struct inductor_recompile recompile;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct tt_inductor_thread);
} tt_inductor_threads SEC(".maps");

/* By pid. Nothing deletes an entry, but each new link to a process writes its entry again. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, uint32_t);
    __type(value, struct tt_inductor_process);
} tt_inductor_pids SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1 << 14);
    __type(key, uint32_t);
    __type(value, struct tt_inductor_kernel);
} tt_inductor_kernels SEC(".maps");

static __always_inline struct tt_inductor_thread *thread_state(uint32_t pid)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct tt_inductor_process *process = bpf_map_lookup_elem(&tt_inductor_pids, &pid);
    struct tt_inductor_thread *thread =
        bpf_task_storage_get(&tt_inductor_threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

    if (thread && process)
        thread->walk.process = *process;
    if (thread && thread->exec_id != task->self_exec_id) {
        thread->exec_id = task->self_exec_id;
        thread->frame = thread->object = thread->starts = thread->is_sent = 0;
    }
    return thread;
}

static __always_inline struct tt_torch_draft *start_draft(const struct tt_inductor_thread *thread)
{
    struct tt_torch_draft *draft = thread_draft();

    if (draft) {
        draft->layout = thread->walk.process.tensors;
        draft->call = (struct torch_call){0};
        draft->size = draft->first_tensor = draft->argument = 0;
    }
    return draft;
}

/* ---- Kernels and regions ------------------------------------------------------------------- */

/* kernel_py(module, arguments, count), or (module, tuple). The caller holds them until the exit. */
static __always_inline void describe_kernel(struct object_walk *walk, struct tt_torch_draft *draft,
                                            const struct hit *hit, const struct tt_frame *frame)
{
    const uint32_t source = hit->site.source;
    const struct tt_inductor_kernel *kernel = bpf_map_lookup_elem(&tt_inductor_kernels, &source);

    if (!kernel)
        return;
    walk->depth = 0;
    if (!kernel->takes_tuple)
        walk_array(walk, frame->saved[0], frame->saved[1]);
    else if (tt_object_kind(walk, frame->saved[0]) == OBJECT_TUPLE)
        tt_enter_object(walk, frame->saved[0], OBJECT_TUPLE);
    add_tensors(walk, draft, kernel,
                hit->site.role == SITE_ENTRY ? PARAMETER_READ : PARAMETER_WRITTEN);
    send_contents(draft, hit);
}

/* dynamo_eval_custom_code(thread, frame, code, label, throws). */
static __always_inline void describe_region(struct object_walk *walk, struct tt_torch_draft *draft,
                                            const struct pt_regs *regs)
{
    struct inductor_function *function = (void *)draft->details;

    tt_describe_function(walk, draft, ARG2(regs));
    read_text(function->label, sizeof function->label, ARG4(regs));
    add_tensors(walk, draft, NULL, 0);
}

static __always_inline void follow_call(struct tt_inductor_thread *thread, const struct hit *hit,
                                        const struct pt_regs *regs)
{
    const bool enters = hit->site.role == SITE_ENTRY;
    const bool is_kernel = hit->site.function == INDUCTOR_KERNEL;
    struct tt_frame *frame =
        enters ? span_push(hit, regs, TT_KIND_EXEC, is_kernel ? TT_KERNEL : TT_GRAPH)
               : span_pop(hit, regs);

    if (!frame || (enters ? frame->state != FRAME_WANTED : !span_settle(hit, frame)))
        return;
    struct tt_torch_draft *draft = start_draft(thread);
    const bool had_python_stack = frame->has_python_stack;
    if (!draft)
        return;
    if (enters) {
        frame->saved[0] = ARG2(regs);
        frame->saved[1] = ARG3(regs);
    }
    if (is_kernel)
        describe_kernel(&thread->walk, draft, hit, frame);
    else if (enters)
        describe_region(&thread->walk, draft, regs);
    span_send(hit, frame, enters ? RECORD_OPEN : RECORD_CLOSE, &draft->envelope,
              sizeof draft->call + draft->size, sizeof draft->call + MAX_DETAILS);
    if (!is_kernel) /* it runs more Python, whose operations have stacks of their own */
        frame->has_python_stack = had_python_stack;
    if (enters)
        span_start(frame);
}

/* ---- Compiles ------------------------------------------------------------------------------ */

static __always_inline void begin_compile(struct tt_inductor_thread *thread, const struct hit *hit,
                                          uint64_t start_ns)
{
    struct tt_torch_draft *draft = start_draft(thread);

    if (!draft)
        return;
    tt_describe_function(&thread->walk, draft, thread->is_backward ? 0 : thread->frame);
    ((struct inductor_function *)draft->details)->is_backward = thread->is_backward;
    add_tensors(&thread->walk, draft, NULL, 0);
    thread->frame = 0;
    thread->is_sent = true;
    draft->envelope = envelope_for(hit, RECORD_BEGIN, sizeof draft->call + draft->size);
    draft->envelope.time_ns = start_ns;
    draft->envelope.call.result = COMPILE_HANDLE;
    /* Between the windows of --max-overhead, code is freed unseen, so known stacks may be wrong. */
    draft->envelope.python_stack =
        hit->control->paused && !hit->control->beside_samples ? 0 : python_stack(hit);
    if (!record_send(hit, &draft->envelope, sizeof draft->call + MAX_DETAILS, true))
        count_lost(hit, filter_admits(&hit->control->filter, TT_KIND_COMPILE, TT_COMPILE));
}

/* A RECORD_NOTE with what is known of a recompile, or the RECORD_END. */
static __always_inline void go_on_with_compile(struct tt_inductor_thread *thread,
                                               const struct hit *hit, uint8_t type)
{
    thread->envelope = envelope_for(hit, type, type == RECORD_NOTE ? sizeof thread->recompile : 0);
    thread->envelope.call.result = COMPILE_HANDLE;
    record_send(hit, &thread->envelope, sizeof thread->recompile, true);
}

/* The arguments are those of WaitCounterHandle's constructor. */
static __always_inline void look_at_key(struct tt_inductor_thread *thread, uint64_t handle,
                                        uint64_t key_length, uint64_t key)
{
    struct object_walk *walk = &thread->walk;
    const uint64_t length = AT_MOST(key_length, sizeof walk->name - 1);

    read_target(walk->name, length, key);
    walk->name[length] = 0;
    thread->is_backward = NAME_IS(walk, COUNTER_PREFIX "backward_compile");
    thread->object =
        thread->is_backward || NAME_IS(walk, COUNTER_PREFIX "forward_compile") ? handle : 0;
}

/* Handles are copied, but all those of one key point to the same counter. True for the start of an
 * outermost compile. */
static __always_inline bool start_counter(struct tt_inductor_thread *thread)
{
    const uint64_t counter = read_u64(thread->object);

    thread->object = 0;
    if (!thread->starts)
        thread->counter = counter;
    return counter && counter == thread->counter && !thread->starts++;
}

/* A guard with several conditions lists them all, which tells nothing of the one that failed. */
static __always_inline void note_refusal(struct tt_inductor_thread *thread)
{
    struct object_walk *walk = &thread->walk;
    const uint64_t reasons = read_u64(thread->object + GUARD_REASONS);

    thread->object = walk->depth = 0;
    if (thread->recompile.refusals++ || tt_object_kind(walk, reasons) != OBJECT_LIST)
        return;
    tt_enter_object(walk, reasons, OBJECT_LIST);
    if (walk->runs[0].count == 1)
        tt_copy_str(walk, &thread->recompile.reason, read_u64(walk->runs[0].next));
}

enum { SEND_BEGIN = 1, SEND_NOTE = 2, SEND_END = 4 };

/* Gives the records to send. A global function, so that the verifier checks the sending once, and
 * not after each of these cases. */
__noinline int tt_follow_compile(struct tt_inductor_thread *thread, uint64_t cookie, uint64_t first,
                                 uint64_t second, uint64_t third)
{
    const union cookie site = {cookie};
    const bool exits = site.role == SITE_EXIT;

    if (!thread)
        return 0;
    if (site.function == INDUCTOR_NEW_FRAME && !thread->starts) {
        thread->frame = first;
        thread->frame_ns = bpf_ktime_get_ns();
        thread->is_sent = thread->recompile.refusals = thread->recompile.reason.size = 0;
    } else if (site.function == INDUCTOR_NEW_COUNTER && !exits) {
        look_at_key(thread, first, second, third);
    } else if (site.function == INDUCTOR_NEW_COUNTER && thread->object) {
        return start_counter(thread) ? SEND_BEGIN : 0;
    } else if (site.function == INDUCTOR_COUNTER_STOP && thread->starts) {
        return read_u64(first) == thread->counter && !--thread->starts ? SEND_END : 0;
    } else if (site.function == INDUCTOR_GUARDS && !exits) { /* `first` is for the result */
        thread->object = thread->starts <= 1 ? first : 0;
    } else if (site.function == INDUCTOR_GUARDS && thread->object) {
        note_refusal(thread);
        return thread->starts ? SEND_NOTE : 0;
    } else if (site.function == INDUCTOR_NEW_CACHE_ENTRY && !thread->is_sent) {
        thread->is_backward = false;
        return SEND_BEGIN | (thread->recompile.refusals ? SEND_NOTE : 0) | SEND_END;
    }
    return 0;
}

static __always_inline void follow_compile(struct tt_inductor_thread *thread, const struct hit *hit,
                                           const struct pt_regs *regs)
{
    const int records =
        tt_follow_compile(thread, hit->site.bits, ARG1(regs), ARG2(regs), ARG3(regs));
    /* A compile that ends without its frame having been seen began before the trace. */
    const uint64_t offered_ns = thread->frame ? thread->frame_ns : traced_since_ns(hit);

    if (records & SEND_BEGIN)
        begin_compile(thread, hit, records & SEND_END ? offered_ns : hit->time_ns);
    if (records & SEND_NOTE)
        go_on_with_compile(thread, hit, RECORD_NOTE);
    if (records & SEND_END)
        go_on_with_compile(thread, hit, RECORD_END);
}

PROBE int tt_inductor(struct pt_regs *regs)
{
    struct hit hit = {0};
    const bool is_in_window = hit_init(&hit, regs);

    if (!hit.control || !hit.who.pid || !condition_holds(regs, hit.site.condition))
        return 0;
    struct tt_inductor_thread *thread = thread_state(hit.who.pid);
    if (thread && hit.site.function >= INDUCTOR_NEW_FRAME)
        follow_compile(thread, &hit, regs);
    else if (thread && is_in_window)
        follow_call(thread, &hit, regs);
    return 0;
}
