/* Finds the thread that owns a batch. A bridge may send other threads' batches, and names each
 * owner by its id in the target's pid namespace. */
#pragma once

#include "common/common.bpf.h"

#define MAX_THREADS 65536

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct list_head {
    struct list_head *next;
};
struct signal_struct {
    struct list_head thread_head;
};
struct task_struct___in_group {
    struct signal_struct *signal;
    struct list_head thread_node;
};
#pragma clang attribute pop

struct thread_search {
    const char *head, *node;
    struct task_struct *found;
    uint32_t number_offset, sought;
};

static long try_thread(uint32_t index __attribute__((unused)), struct thread_search *search)
{
    const struct list_head *previous = (const void *)search->node;

    search->node = (const char *)BPF_CORE_READ(previous, next);
    if (!search->node || search->node == search->head)
        return 1;

    struct task_struct *task =
        (void *)(search->node - bpf_core_field_offset(struct task_struct___in_group, thread_node));
    const struct upid *own =
        (const void *)((const char *)BPF_CORE_READ(task, thread_pid) + search->number_offset);
    if ((uint32_t)BPF_CORE_READ(own, nr) != search->sought)
        return 0;
    search->found = task;
    return 1;
}

/* The id that the tracer sees; 0 unless the thread is one of this process. Global, so that the
 * verifier checks it once. */
__noinline uint32_t find_owner(uint32_t own_id, uint32_t pid_namespace)
{
    const struct task_struct *sender = bpf_get_current_task_btf();
    const char *head =
        (const char *)BPF_CORE_READ((const struct task_struct___in_group *)sender, signal) +
        bpf_core_field_offset(struct signal_struct, thread_head);
    struct thread_search search = {head, head, NULL,
                                   bpf_core_field_offset(struct pid, numbers) +
                                       BPF_CORE_READ(sender, thread_pid, level) *
                                           bpf_core_type_size(struct upid),
                                   own_id};

    bpf_loop(MAX_THREADS, try_thread, &search, 0);
    const struct task_struct *owner = search.found;
    if (!owner)
        return 0;
    return pid_namespace ? pid_in_namespace(BPF_CORE_READ(owner, thread_pid), pid_namespace)
                         : BPF_CORE_READ(owner, pid);
}
