/* Reports when a target loads, unloads or moves code. Where probes must change first, it keeps the
 * thread waiting until the tracer has stopped it with ptrace: see user/session/holder.h. */
#include "tracer/processes.bpf.h"

#define MREMAP_FIXED 2
#define TASK_STOPPED_OR_TRACED 0xc
#define PF_EXITING 4

/* The longest wait for the holder. Only a frozen or starved tracer takes this long. */
#define PATIENCE_NS 2000000000
#define MAX_LOOPS (1 << 23)

struct wait {
    struct tt_following *following;
    uint64_t deadline_ns;
    uint64_t stack_address;
    uint32_t tid;
};

static __always_inline bool holder_can_answer(const struct tt_following *following)
{
    const uint64_t holder = *(const volatile uint64_t *)&following->holder_task;

    return holder && !following->holder_overdue &&
           !(TASK_READ(holder, __state) & TASK_STOPPED_OR_TRACED) &&
           !(TASK_READ(holder, flags) & PF_EXITING);
}

/* One turn of the wait loop. BPF cannot sleep, but bpf_copy_from_user_task() lets other threads
 * run, even on a kernel without preemption. */
static long wait_briefly(uint32_t index __attribute__((unused)), struct wait *wait)
{
    char byte;

    if (bpf_ktime_get_ns() > wait->deadline_ns)
        wait->following->holder_overdue = true;
    bpf_copy_from_user_task(&byte, 1, (const void *)wait->stack_address, bpf_get_current_task_btf(),
                            0);
    return !bpf_map_lookup_elem(&tt_waiting, &wait->tid) || !holder_can_answer(wait->following);
}

/* Asks the holder to stop this thread, and waits for its answer. False if the thread is not held,
 * as when a debugger is attached to it. */
static __always_inline bool ask_to_be_held(struct tt_following *following, const struct hit *hit,
                                           const struct pt_regs *regs)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    struct hold_request request = {hit->who.tid, hit->site.function};
    struct wait wait = {following, bpf_ktime_get_ns() + PATIENCE_NS, STACK_POINTER(regs),
                        hit->who.tid};

    if (TASK_READ(task, ptrace) || !holder_can_answer(following) ||
        bpf_map_update_elem(&tt_waiting, &request.tid, &(bool){true}, BPF_ANY))
        return false;
    if (!bpf_ringbuf_output(&tt_hold_requests, &request, sizeof request, BPF_RB_FORCE_WAKEUP))
        bpf_loop(MAX_LOOPS, wait_briefly, &wait, 0);
    const bool answered = bpf_map_delete_elem(&tt_waiting, &request.tid);
    return answered && is_held(following, task);
}

PROBE int tt_linker(struct pt_regs *regs)
{
    struct tt_following *following = following_settings();
    struct hit hit;

    if (!following || !hit_identify(&hit, regs))
        return 0;
    struct tt_process *process = bpf_map_lookup_elem(&tt_processes, &hit.who.pid);
    if (!process || process->is_stray)
        return 0;
    struct process_notice notice = {
        .time_ns = bpf_ktime_get_ns(), .added_ns = process->added_ns, .pid = hit.who.pid};

    if (hit.site.function == LINKER_HOOK) {
        const uint64_t code_pages = TASK_READ(bpf_get_current_task_btf(), mm, exec_vm);
        notice.type = code_pages < process->code_pages ? NOTICE_UNLOADED : NOTICE_LINKING;
        process->code_pages = code_pages;
    } else if (hit.site.function == LINKER_MREMAP) {
        if (!(ARG4(regs) & MREMAP_FIXED))
            return 0;
        notice.type = NOTICE_REMAPPING;
        notice.start = ARG5(regs);
        notice.end = ARG5(regs) + ARG3(regs);
    }
    if (following->holds_always || (notice.type == NOTICE_UNLOADED && process->holds_at_unload))
        notice.held = ask_to_be_held(following, &hit, regs);
    if (hit.site.function != LINKER_FORK_OR_EXEC) /* their tracepoints report those */
        notice_send(following, &notice);
    return 0;
}
