/* Reports the forks, execs and exits of followed processes, from the scheduler's tracepoints. For
 * any other process these programs return after one look-up. */
#include "tracer/processes.bpf.h"
#include "common/interpreters.bpf.h"

#define SIGNAL_GROUP_EXIT 4

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, uint32_t);
} tt_cgroup SEC(".maps");

/* The current process. */
struct subject {
    struct tt_control *control;
    struct tt_following *following;
    struct tt_process *process;
    uint32_t pid;
    bool in_cgroup;
};

static __always_inline uint32_t pid_of(const struct tt_control *control,
                                       const struct task_struct *task)
{
    return control->pid_namespace ? pid_in_namespace(BPF_CORE_READ(task, group_leader, thread_pid),
                                                     control->pid_namespace)
                                  : (uint32_t)BPF_CORE_READ(task, tgid);
}

/* Adds the notice's process to tt_processes, and sends the notice unless the process is a stray. */
static __always_inline void add(struct tt_following *following, struct process_notice *notice,
                                bool is_stray)
{
    struct tt_process process;

    __builtin_memset(&process, 0, sizeof process);
    process.added_ns = notice->added_ns = notice->time_ns = bpf_ktime_get_ns();
    process.is_stray = is_stray;
    if (bpf_map_update_elem(&tt_processes, &notice->pid, &process, BPF_ANY))
        __sync_fetch_and_add(&following->dropped, !is_stray);
    else if (is_stray)
        following->has_strays = true;
    else
        notice_send(following, notice);
}

/* Looks up the current process; false unless it is in tt_processes. If `joining` is not NULL, a
 * member of the cgroup that is not yet followed is added first, and reported with that notice. */
static __always_inline bool find_subject(struct subject *subject, struct process_notice *joining)
{
    subject->control = bpf_map_lookup_elem(&tt_control, &(uint32_t){0});
    subject->following = following_settings();
    if (!subject->control || !subject->following)
        return false;
    subject->pid = pid_of(subject->control, bpf_get_current_task_btf());
    if (!subject->pid || subject->pid == subject->following->tracer_pid)
        return false;
    subject->process = bpf_map_lookup_elem(&tt_processes, &subject->pid);
    subject->in_cgroup =
        subject->following->has_cgroup && bpf_current_task_under_cgroup(&tt_cgroup, 0) == 1;
    if (joining && subject->in_cgroup && (!subject->process || subject->process->is_stray)) {
        joining->pid = subject->pid;
        joining->type = NOTICE_JOINED;
        add(subject->following, joining, false);
        subject->process = bpf_map_lookup_elem(&tt_processes, &subject->pid);
    }
    return subject->process;
}

static __always_inline struct process_notice notice_of(const struct subject *subject, uint8_t type)
{
    return (struct process_notice){.time_ns = bpf_ktime_get_ns(),
                                   .added_ns = subject->process->added_ns,
                                   .pid = subject->pid,
                                   .type = type};
}

SEC("raw_tp/sched_process_fork")
int tt_fork(struct bpf_raw_tracepoint_args *context)
{
    const struct task_struct *parent = (void *)context->args[0], *child = (void *)context->args[1];
    struct subject subject;

    if (BPF_CORE_READ(child, pid) != BPF_CORE_READ(child, tgid) ||
        !find_subject(&subject, &(struct process_notice){0}))
        return 0;
    const bool is_stray =
        subject.process->is_stray || !(subject.following->follows_forks || subject.in_cgroup);
    struct process_notice notice = {.pid = pid_of(subject.control, child),
                                    .type = NOTICE_FORKED,
                                    .held = is_held(subject.following, child),
                                    .shares_memory = TASK_READ(child, mm) == TASK_READ(parent, mm)};

    if (!is_stray || !notice.shares_memory)
        add(subject.following, &notice, is_stray);
    return 0;
}

SEC("raw_tp/sched_process_exec")
int tt_exec(struct bpf_raw_tracepoint_args *context)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    struct subject subject;

    /* Service managers move a process into its cgroup just before exec. Nothing was missed then, so
     * it is reported as held, which records no gap. */
    if (!find_subject(&subject, &(struct process_notice){.held = true}))
        return 0;
    bpf_map_delete_elem(&tt_interpreters, &subject.pid);
    if (subject.process->is_stray) {
        bpf_map_delete_elem(&tt_processes, &subject.pid);
        return 0;
    }
    struct process_notice notice = notice_of(&subject, NOTICE_EXECED);
    notice.held = is_held(subject.following, task);
    notice.by_other_thread = (int)context->args[1] != task->pid;
    subject.process->code_pages = 0;
    notice_send(subject.following, &notice);
    return 0;
}

/* Sent through the ring of events, to keep its order with them: it ends the spans that the thread
 * leaves open. */
static __always_inline void send_thread_end(const struct subject *subject,
                                            const struct task_struct *task)
{
    struct hit hit = {.control = subject->control,
                      .who = {subject->pid, task->pid},
                      .time_ns = bpf_ktime_get_ns()};

    if (!hit.control->enabled || hit.control->paused)
        return;
    if (hit.control->pid_namespace)
        hit.who.tid = pid_in_namespace(BPF_CORE_READ(task, thread_pid), hit.control->pid_namespace);
    struct envelope envelope = envelope_for(&hit, RECORD_THREAD_END, 0);
    record_send(&hit, &envelope, 0, true);
}

SEC("raw_tp/sched_process_exit")
int tt_exit(void *context __attribute__((unused)))
{
    const struct task_struct *task = bpf_get_current_task_btf();
    struct subject subject;

    /* Only the main thread may add the process. Several threads can each see themselves as the
     * last, and one would add it again after another has deleted it. */
    if (!find_subject(&subject, task->pid == task->tgid ? &(struct process_notice){0} : NULL))
        return 0;
    const bool is_last = !TASK_READ(task, signal, live.counter);
    const bool all_are_exiting = TASK_READ(task, signal, flags) & SIGNAL_GROUP_EXIT;
    struct process_notice notice =
        notice_of(&subject, is_last ? NOTICE_EXITED : NOTICE_LEADER_EXITED);
    const bool is_stray = subject.process->is_stray;

    if (is_last) {
        bpf_map_delete_elem(&tt_interpreters, &subject.pid);
        if (!bpf_map_delete_elem(&tt_processes, &subject.pid) && !is_stray)
            notice_send(subject.following, &notice);
    } else if (!is_stray && !all_are_exiting) {
        send_thread_end(&subject, task);
        if (task->pid == task->tgid && !TASK_READ(task, signal, group_exec_task))
            notice_send(subject.following, &notice);
    }
    return 0;
}

/* Never attached. The holder's thread runs it once, to record the address of its own task. */
SEC("raw_tp")
int tt_name_holder(void *context __attribute__((unused)))
{
    struct tt_following *following = following_settings();

    if (following)
        following->holder_task = bpf_get_current_task();
    return 0;
}
