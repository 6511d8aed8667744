/* What is kept for each thread: the probed calls that it is inside (see spans.bpf.h), and its
 * meter. They share their storage, so that a hit looks it up once. */
#pragma once

#include "common/meter.bpf.h"

enum frame_state {
    FRAME_SILENT, /* not selected: it is here only to pair with its exit */
    FRAME_WANTED, /* selected, but its open record has not been sent */
    FRAME_SENT,
};

struct tt_frame {
    uint64_t stack_pointer; /* at entry */
    uint64_t start_ns;
    uint64_t components;
    uint64_t saved[2]; /* whatever the adapter needs at the exit */
    uint16_t source, function;
    uint8_t state;
    uint8_t level;
    bool opaque;           /* no call that it makes to its own library is selected */
    bool has_python_stack; /* it, or a call around it, was sent with one */
};

struct tt_stack {
    struct tt_meter meter;
    uint64_t exec_id;
    uint32_t depth;
    uint32_t overflow; /* calls open beyond the last frame */
    struct tt_frame frames[TT_MAX_DEPTH];
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct tt_stack);
} tt_stacks SEC(".maps");

static __always_inline struct tt_stack *thread_stack(uint64_t flags)
{
    return bpf_task_storage_get(&tt_stacks, bpf_get_current_task_btf(), NULL, flags);
}

/* A thread's storage outlives exec, and with it any frame whose exit was never seen. */
static __always_inline void stack_follow_image(struct tt_stack *stack, uint64_t exec_id)
{
    if (stack->exec_id == exec_id)
        return;
    stack->depth = stack->overflow = 0;
    stack->exec_id = exec_id;
}

/* Drops the frames of an earlier window: probes are detached between windows, so their exits may
 * have been missed. */
static __always_inline void stack_follow_window(struct tt_stack *stack, uint64_t since_ns)
{
    if (stack->meter.since_ns == since_ns)
        return;
    stack->depth = stack->overflow = 0;
    stack->meter.since_ns = since_ns;
    stack->meter.before_window_ns = stack->meter.spent_ns;
}
