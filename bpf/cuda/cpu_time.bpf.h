/* The processor time of the whole process, which is what Accelerate's lines show.
 *
 * The kernel brings a running thread's time up to date only at a tick or a switch. A call that
 * stays on its core is therefore charged its elapsed time, and any other is right to a tick. */
#pragma once

#include "common/common.bpf.h"

#define MAX_THREADS 65536

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct list_head {
    struct list_head *next;
};
struct signal_struct {
    struct list_head thread_head;
    unsigned long long sum_sched_runtime; /* of the threads that have ended */
};
struct sched_entity {
    uint64_t sum_exec_runtime;
};
struct task_struct___timed {
    struct signal_struct *signal;
    struct list_head thread_node;
    struct sched_entity se;
    unsigned long nvcsw, nivcsw;
};
#pragma clang attribute pop

struct cpu_reading {
    uint64_t own_ns, others_ns, switches;
};

struct thread_walk {
    const struct list_head *head, *node;
    const void *own;
    uint64_t others_ns;
};

static long add_thread(uint32_t index __attribute__((unused)), struct thread_walk *walk)
{
    const struct list_head *previous = walk->node;

    walk->node = BPF_CORE_READ(previous, next);
    if (!walk->node || walk->node == walk->head)
        return 1;
    const struct task_struct___timed *task =
        (const void *)((const char *)walk->node -
                       bpf_core_field_offset(struct task_struct___timed, thread_node));
    if (task != walk->own)
        walk->others_ns += BPF_CORE_READ(task, se.sum_exec_runtime);
    return 0;
}

static __noinline void cpu_read(struct cpu_reading *reading)
{
    const struct task_struct___timed *task = (const void *)bpf_get_current_task();
    const struct signal_struct *process = BPF_CORE_READ(task, signal);
    const void *head =
        (const char *)process + bpf_core_field_offset(struct signal_struct, thread_head);
    struct thread_walk walk = {head, head, task, BPF_CORE_READ(process, sum_sched_runtime)};

    bpf_loop(MAX_THREADS, add_thread, &walk, 0);
    reading->others_ns = walk.others_ns;
    reading->own_ns = BPF_CORE_READ(task, se.sum_exec_runtime);
    reading->switches = BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
}

/* The walk takes no lock, so it may miss a thread that ends meanwhile. */
static __always_inline uint64_t cpu_between(const struct cpu_reading *first,
                                            const struct cpu_reading *last, uint64_t elapsed_ns)
{
    const uint64_t own_ns = last->own_ns - first->own_ns;

    return (last->switches != first->switches && own_ns < elapsed_ns ? own_ns : elapsed_ns) +
           (last->others_ns > first->others_ns ? last->others_ns - first->others_ns : 0);
}
