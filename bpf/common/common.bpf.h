/* What every program starts from: the control block, the thread's identity, and the target's
 * memory. The loader gives all programs the same instance of each map.
 *
 * Programs are sleepable, since only those can read a page that is not resident. They can be
 * preempted, so their state is per thread and never per CPU. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "common/shared.h"

#include "common/arch.bpf.h"
#include "common/stack.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

#define PROBE SEC("uprobe.s")

/* The lesser of a number and a constant, in a form that older verifiers follow: the compiler may
 * test one copy of a number and use another, or use it before the test. */
#define AT_MOST(number, limit) \
    ({ \
        uint64_t bounded = (number); \
        asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(bounded) : "i"(limit)); \
        bounded; \
    })

/* The control's filter again, as a constant that is set before loading. The verifier skips code
 * that this rules out, and so a trace starts sooner. */
const volatile struct tt_filter tt_fixed_filter SEC(FIXED_FILTER_SECTION);

/* The few kernel fields we need. libbpf finds their real offsets among the structs that
 * user/kernel/kernel_types.c names. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct ns_common {
    unsigned int inum;
};
struct pid_namespace {
    struct ns_common ns;
};
struct upid {
    int nr;
    struct pid_namespace *ns;
};
struct pid {
    unsigned int level;
    struct upid numbers[1];
};
struct task_struct {
    int pid, tgid;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    uint64_t start_time;
    uint64_t self_exec_id;
};
struct bpf_ringbuf {
    unsigned long consumer_pos, producer_pos;
};
struct bpf_ringbuf_map {
    struct bpf_ringbuf *rb;
};
#pragma clang attribute pop

struct tt_identity {
    uint32_t pid, tid; /* as the tracer sees them */
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct tt_control);
} tt_control SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct tt_identity);
} tt_identities SEC(".maps");

/* One firing of a probe. */
struct hit {
    struct tt_control *control;
    struct tt_stack *stack; /* the thread's, or NULL */
    struct tt_identity who;
    union cookie site;
    uint64_t time_ns;
    uint64_t python_stack; /* only for a packet of tensortrace.h */
};

struct pid_search {
    const char *numbers;
    uint32_t inode, found;
};

static long try_pid_level(uint32_t level, struct pid_search *search)
{
    const struct upid *upid =
        (const void *)(search->numbers + (size_t)level * bpf_core_type_size(struct upid));

    if (BPF_CORE_READ(upid, ns, ns.inum) != search->inode)
        return 0;
    search->found = BPF_CORE_READ(upid, nr);
    return 1;
}

static __noinline uint32_t pid_in_namespace(struct pid *pid, uint32_t inode)
{
    struct pid_search search = {(const char *)pid + bpf_core_field_offset(pid->numbers), inode, 0};

    bpf_loop(BPF_CORE_READ(pid, level) + 1, try_pid_level, &search, 0);
    return search.found;
}

/* Finds the thread's ids in the tracer's pid namespace, and caches them. Not needed when the tracer
 * is in the initial namespace. */
static __noinline void translate_ids(struct tt_identity *who, uint32_t pid_namespace)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct tt_identity *known =
        bpf_task_storage_get(&tt_identities, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

    if (known && known->pid) {
        *who = *known;
        return;
    }
    who->pid = pid_in_namespace(BPF_CORE_READ(task, group_leader, thread_pid), pid_namespace);
    who->tid = pid_in_namespace(BPF_CORE_READ(task, thread_pid), pid_namespace);
    if (known)
        *known = *who;
}

/* Fills in who hit which site. False when tracing is off. A probe that stays attached between the
 * windows of --max-overhead calls only this. */
static __always_inline bool hit_identify(struct hit *hit, struct pt_regs *regs)
{
    const struct task_struct *task = bpf_get_current_task_btf(); /* inlined, unlike other helpers */
    const uint32_t only = 0;

    hit->control = bpf_map_lookup_elem(&tt_control, &only);
    if (!hit->control || !hit->control->enabled)
        return false;
    hit->site.bits = bpf_get_attach_cookie(regs);
    hit->who = (struct tt_identity){.pid = task->tgid, .tid = task->pid};
    if (hit->control->pid_namespace)
        translate_ids(&hit->who, hit->control->pid_namespace);
    return true;
}

/* As hit_identify(), and charges the trap to the thread's meter. Also false between windows.
 * tensortrace.h measures its own cost, so its probe creates a meter only under --max-overhead. */
static __always_inline bool hit_init_untimed(struct hit *hit, struct pt_regs *regs)
{
    if (!hit_identify(hit, regs))
        return false;
    const bool paused = *(volatile bool *)&hit->control->paused; /* read before since_ns */

    hit->stack = thread_stack(hit->site.trap != TRAP_SELF_TIMED || hit->control->windowed
                                  ? BPF_LOCAL_STORAGE_GET_F_CREATE
                                  : 0);
    if (hit->stack)
        stack_follow_image(hit->stack, bpf_get_current_task_btf()->self_exec_id);
    if (hit->stack && hit->control->windowed)
        stack_follow_window(hit->stack, hit->control->since_ns);
    if (hit->stack)
        meter_trap(&hit->stack->meter, hit->control, hit->site, regs);
    return !paused;
}

static __always_inline bool hit_init(struct hit *hit, struct pt_regs *regs)
{
    hit->time_ns = bpf_ktime_get_ns();
    return hit_init_untimed(hit, regs);
}

/* In place of hit_init(), for probes that last beside samples. They are then outside the windows'
 * budget, and have no span stack. */
static __always_inline bool hit_init_lasting(struct hit *hit, struct pt_regs *regs)
{
    hit->time_ns = bpf_ktime_get_ns();
    hit->stack = NULL;
    return hit_identify(hit, regs) && (hit->control->beside_samples || hit_init_untimed(hit, regs));
}

/* Events from before this time were inherited through fork, or were meant for an earlier tracer. */
static __always_inline uint64_t traced_since_ns(const struct hit *hit)
{
    const uint64_t born_ns = bpf_get_current_task_btf()->start_time;

    return born_ns > hit->control->since_ns ? born_ns : hit->control->since_ns;
}

/* These give zeros where the target has no memory. */
static __always_inline bool read_target(void *to, uint32_t size, uint64_t address)
{
    return bpf_copy_from_user(to, size, (const void *)address) == 0;
}

static __always_inline uint64_t read_u64(uint64_t address)
{
    uint64_t value;
    read_target(&value, sizeof value, address);
    return value;
}

static __always_inline uint32_t read_u32(uint64_t address)
{
    uint32_t value;
    read_target(&value, sizeof value, address);
    return value;
}
