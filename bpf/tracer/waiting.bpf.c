/* Samples the threads of one process that are not running. One thread of the tracer runs it, at
 * each tick. Their registers were saved when they entered the kernel, so none has to be stopped. */
#include "tracer/samples.bpf.h"

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED_OR_TRACED 0xc

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct sched_info {
    unsigned long long last_arrival, last_queued;
};
struct task_struct___waiting {
    unsigned int __state;
    int on_cpu;
    unsigned long nvcsw, nivcsw;
    struct sched_info sched_info;
    struct mm_struct *mm;
};
#pragma clang attribute pop

struct bpf_iter__task {
    void *meta;
    struct task_struct *task;
};

struct tt_last_look {
    uint64_t time_ns;
    uint64_t switches; /* plus 1, as of the last sample that had its stacks */
    uint32_t minor;    /* of the Python that was known then */
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct tt_last_look);
} tt_last_looks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct tt_sketch);
} tt_sketch SEC(".maps");

static __always_inline bool read_thread(const struct sampling *sampling, void *to, uint32_t size,
                                        uint64_t address)
{
    return bpf_copy_from_user_task(to, size, (const void *)address, sampling->task, 0) == 0;
}

/* The field's width differs between kernels. */
static __always_inline bool is_on_cpu(const struct task_struct___waiting *task)
{
    return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

static __always_inline uint64_t switches_of(const volatile struct task_struct___waiting *task)
{
    return task->nvcsw + task->nivcsw + 1;
}

/* The thread whose core the tracer took for this tick was running a moment ago, and its own timer
 * accounts for it. The scheduler gave both the same time. */
static __always_inline bool was_displaced(const struct task_struct___waiting *task)
{
    const struct task_struct___waiting *tracer = (const void *)bpf_get_current_task_btf();

    return bpf_core_field_exists(task->sched_info) &&
           task->sched_info.last_queued == tracer->sched_info.last_arrival;
}

static __always_inline enum thread_status status_of(const struct task_struct___waiting *task)
{
    const unsigned state = task->__state;

    if (is_on_cpu(task) || (!state && was_displaced(task)))
        return THREAD_RUNNING;
    return !state                           ? THREAD_READY
           : state & TASK_STOPPED_OR_TRACED ? THREAD_STOPPED
           : state & TASK_UNINTERRUPTIBLE   ? THREAD_IN_IO
                                            : THREAD_ASLEEP;
}

SEC("iter.s/task")
int tt_waiting_threads(struct bpf_iter__task *context)
{
    struct sampling sampling = {.task = context->task,
                                .sketch = bpf_map_lookup_elem(&tt_sketch, &(uint32_t){0})};
    const struct task_struct___waiting *task = (const void *)sampling.task;

    if (!task || !task->mm)
        return 0;
    struct tt_last_look *last =
        bpf_task_storage_get(&tt_last_looks, sampling.task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!last)
        return 0;
    const uint64_t since_ns = last->time_ns, switches = switches_of(task);
    const enum thread_status status = status_of(task);

    last->time_ns = bpf_ktime_get_ns();
    if (status == THREAD_RUNNING || !sample_begin(&sampling, status))
        return 0;
    struct tt_sample *sample = &sampling.sketch->sample;

    sample->since_ns = since_ns;
    sample->is_unmoved =
        switches == last->switches && last->minor == sampling.process->layout.minor;
    if (!sample->is_unmoved)
        sample_thread(&sampling);
    if (!sample_write(&sampling))
        return 0;
    /* If it has run meanwhile, the copy may be torn. */
    if (!sample->is_unmoved && (is_on_cpu(task) || switches_of(task) != switches)) {
        bpf_ringbuf_discard_dynptr(&sampling.memory, BPF_RB_NO_WAKEUP);
        return 0;
    }
    sample_submit(&sampling);
    struct tt_control *control = bpf_map_lookup_elem(&tt_control, &(uint32_t){0});
    if (control)
        control->new_waits += !sample->is_unmoved;
    last->switches = switches;
    last->minor = sampling.process->layout.minor;
    return 0;
}
