/* The table of followed processes, and the notices about them. */
#pragma once

#include "common/ring.bpf.h"
#include "tracer/processes.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct mm_struct {
    unsigned long exec_vm;
};
struct signal_struct {
    struct {
        int counter;
    } live;
    struct task_struct *group_exec_task;
    unsigned int flags;
};
struct task_struct___process {
    unsigned int __state, flags, ptrace;
    struct task_struct *parent; /* its ptracer, if it has one */
    struct mm_struct *mm;
    struct signal_struct *signal;
};
#pragma clang attribute pop

#define TASK_READ(task, ...) \
    BPF_CORE_READ((const struct task_struct___process *)(task), __VA_ARGS__)

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct tt_following);
} tt_following SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_PROCESSES);
    __type(key, uint32_t);
    __type(value, struct tt_process);
} tt_processes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 512 << 10);
} tt_notices SEC(".maps");

/* The holder needs these two even where the linker's program cannot be loaded. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 128 << 10);
} tt_hold_requests SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 4096);
    __type(key, uint32_t);
    __type(value, bool);
} tt_waiting SEC(".maps");

static __always_inline struct tt_following *following_settings(void)
{
    return bpf_map_lookup_elem(&tt_following, &(uint32_t){0});
}

static __always_inline bool is_held(const struct tt_following *following, const void *task)
{
    return TASK_READ(task, ptrace) && (uint64_t)TASK_READ(task, parent) == following->holder_task;
}

static __always_inline void notice_send(struct tt_following *following,
                                        struct process_notice *notice)
{
    bpf_get_current_comm(notice->program, sizeof notice->program);
    if (bpf_ringbuf_output(&tt_notices, notice, sizeof *notice, BPF_RB_FORCE_WAKEUP))
        __sync_fetch_and_add(&following->dropped, 1);
}
