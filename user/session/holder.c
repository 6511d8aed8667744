#include "session/holder.h"

#include "arch/system_calls.h"
#include "base/clock.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPTIONS \
    (PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACESYSGOOD)
#define SYSCALL_STOP (SIGTRAP | 0x80)

/* The function that was about to fork may fail before it does, so stop following it after this
 * many. */
#define MAX_SYSCALL_STOPS 1000

/* A timer fires once: a stop signal cancels even a periodic one's SIGCONT for good. So there are
 * later ones, for a tracer that is stopped again before it has set the first anew. */
static const long watchdog_ms[] = {200, 2000, 20000};
#define WATCHDOGS G_N_ELEMENTS(watchdog_ms)
#define WATCHDOG_RESET_MS 50

/* How far a thread under ptrace is to run before it is held. */
enum goal {
    GOAL_NEXT_STOP, /* hold it at its next stop; also for a new child */
    GOAL_EXEC,
    GOAL_END_OF_CALL, /* plus the number of system call stops so far */
};

struct holder {
    volatile struct tt_following *settings;
    struct child *command;
    struct ring_buffer *requests;
    int waiting, naming_program; /* descriptors of a BPF map and a BPF program */
    GThread *thread;
    GHashTable *goals; /* by tid, of every thread under ptrace */
    GAsyncQueue *started, *held, *released;
    int child_signals, to_caller, from_caller;
    timer_t watchdogs[WATCHDOGS];
    _Atomic bool is_ending;
};

static void set_goal(struct holder *holder, pid_t tid, unsigned goal)
{
    g_hash_table_insert(holder->goals, GINT_TO_POINTER(tid), GUINT_TO_POINTER(goal));
}

/* A watchdog sends the tracer SIGCONT, unless it is set again in time. */
static void set_watchdogs(const struct holder *holder, bool on)
{
    for (unsigned i = 0; i < WATCHDOGS; i++) {
        const long ms = on ? watchdog_ms[i] : 0;
        timer_settime(holder->watchdogs[i], 0,
                      &(struct itimerspec){.it_value = {ms / 1000, ms % 1000 * NS_PER_MS}}, NULL);
    }
}

/* Seizes a thread that asked to be held. It is waiting in a probe, so the interrupt disturbs no
 * system call. A thread that has given up waiting must not be interrupted. */
static int handle_request(void *context, void *bytes, G_GNUC_UNUSED size_t size)
{
    struct holder *holder = context;
    const struct hold_request *request = bytes;
    const pid_t tid = (pid_t)request->tid;

    set_watchdogs(holder, true);
    if (bpf_map_lookup_elem(holder->waiting, &tid, &(bool){0}) == 0 &&
        ptrace(PTRACE_SEIZE, tid, 0, OPTIONS) == 0) {
        ptrace(PTRACE_INTERRUPT, tid, 0, 0);
        set_goal(holder, tid,
                 request->site == LINKER_FORK_OR_EXEC ? GOAL_END_OF_CALL : GOAL_NEXT_STOP);
    }
    bpf_map_delete_elem(holder->waiting, &tid);
    return 0;
}

static void detach(struct holder *holder, pid_t tid)
{
    ptrace(PTRACE_DETACH, tid, 0, 0);
    g_hash_table_remove(holder->goals, GINT_TO_POINTER(tid));
}

static void hold(struct holder *holder, pid_t tid)
{
    set_goal(holder, tid, GOAL_NEXT_STOP);
    g_async_queue_push(holder->held, GINT_TO_POINTER(tid));
    eventfd_write(holder->to_caller, 1);
}

/* After a fork, the child's id. After an exec, the id that the thread had before it took over the
 * pid. */
static pid_t other_thread_of_event(pid_t tid)
{
    unsigned long other = tid;

    ptrace(PTRACE_GETEVENTMSG, tid, 0, &other);
    return (pid_t)other;
}

/* A new child starts under ptrace. Its first stop may come after its parent's, or it may already
 * have been released, and even seized again for its exec. */
static void expect_child(struct holder *holder, pid_t child)
{
    if (!g_hash_table_contains(holder->goals, GINT_TO_POINTER(child)) &&
        waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0)
        set_goal(holder, child, GOAL_NEXT_STOP);
}

static void handle_stop(struct holder *holder, pid_t tid, int status)
{
    const unsigned goal =
        GPOINTER_TO_UINT(g_hash_table_lookup(holder->goals, GINT_TO_POINTER(tid)));
    const int event = status >> 16, signal = WSTOPSIG(status);
    const bool in_call = goal >= GOAL_END_OF_CALL;

    if (event == PTRACE_EVENT_EXEC) {
        g_hash_table_remove(holder->goals, GINT_TO_POINTER(other_thread_of_event(tid)));
        hold(holder, tid);
    } else if (event == PTRACE_EVENT_STOP && goal == GOAL_NEXT_STOP) {
        hold(holder, tid);
    } else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        ptrace(PTRACE_LISTEN, tid, 0, 0); /* job control: it stays stopped until SIGCONT */
    } else if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK) {
        expect_child(holder, other_thread_of_event(tid));
        detach(holder, tid);
    } else if (signal == SYSCALL_STOP &&
               (system_call_ends_fork_or_exec(tid) || goal > MAX_SYSCALL_STOPS)) {
        detach(holder, tid); /* the call failed, or never came */
    } else {
        set_goal(holder, tid, goal + in_call);
        ptrace(in_call ? PTRACE_SYSCALL : PTRACE_CONT, tid, 0,
               event || signal == SYSCALL_STOP ? 0 : signal);
    }
}

static void handle_children(struct holder *holder)
{
    struct signalfd_siginfo signal;
    int status;

    if (read(holder->child_signals, &signal, sizeof signal) < 0)
        return;
    for (pid_t tid; (tid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
        if (WIFSTOPPED(status)) {
            handle_stop(holder, tid, status);
            continue;
        }
        g_hash_table_remove(holder->goals, GINT_TO_POINTER(tid));
        if (holder->command && tid == holder->command->pid) {
            child_note_end(holder->command, status);
            eventfd_write(holder->to_caller, 1);
        }
    }
}

/* Tells BPF that this thread is the holder, and seizes the command. Returns 0 or an errno. */
static int set_up_thread(struct holder *holder)
{
    setpriority(PRIO_PROCESS, gettid(), -10); /* if allowed, since waiting threads spin */
    if (bpf_prog_test_run_opts(holder->naming_program,
                               &(struct bpf_test_run_opts){.sz = sizeof(struct bpf_test_run_opts)}))
        return errno;
    if (!holder->command)
        return 0;
    set_goal(holder, holder->command->pid, GOAL_EXEC);
    return ptrace(PTRACE_SEIZE, holder->command->pid, 0, OPTIONS) ? errno : 0;
}

/* The holder's thread. When it ends, the kernel releases every thread that it holds. */
static void *serve(void *context)
{
    struct holder *holder = context;
    struct pollfd sources[] = {{ring_buffer__epoll_fd(holder->requests), POLLIN, 0},
                               {holder->child_signals, POLLIN, 0},
                               {holder->from_caller, POLLIN, 0}};

    g_async_queue_push(holder->started, GINT_TO_POINTER(set_up_thread(holder) + 1));
    while (!holder->is_ending) {
        const bool holds_any = g_hash_table_size(holder->goals);
        set_watchdogs(holder, holds_any);
        poll(sources, G_N_ELEMENTS(sources), holds_any ? WATCHDOG_RESET_MS : -1);
        eventfd_read(holder->from_caller, &(eventfd_t){0});
        holder->settings->holder_overdue = false;
        for (void *tid; (tid = g_async_queue_try_pop(holder->released));)
            detach(holder, GPOINTER_TO_INT(tid));
        ring_buffer__consume(holder->requests);
        handle_children(holder);
    }
    holder->settings->holder_task = 0;
    return NULL;
}

static int open_child_signals(void)
{
    sigset_t signals;

    signal(SIGCHLD, SIG_DFL); /* if it is ignored, none is sent */
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

static int start(struct holder *holder)
{
    struct sigevent wake = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};

    if (!holder->requests || holder->child_signals < 0 || holder->to_caller < 0 ||
        holder->from_caller < 0)
        return errno;
    for (unsigned i = 0; i < WATCHDOGS; i++)
        if (timer_create(CLOCK_MONOTONIC, &wake, &holder->watchdogs[i]))
            return errno;
    holder->thread = g_thread_new("holder", serve, holder);
    return GPOINTER_TO_INT(g_async_queue_pop(holder->started)) - 1;
}

struct holder *holder_new(struct programs *programs, struct process_table *table,
                          struct child *command, GError **error)
{
    const struct bpf_object *object = programs_load(programs, &processes_program, NULL);
    struct holder *holder = g_new(struct holder, 1);

    *holder =
        (struct holder){.settings = process_table_settings(table),
                        .command = command,
                        .requests = ring_buffer__new(programs_map_fd(programs, "tt_hold_requests"),
                                                     handle_request, holder, NULL),
                        .waiting = programs_map_fd(programs, "tt_waiting"),
                        .naming_program = bpf_program__fd(
                            bpf_object__find_program_by_name(object, "tt_name_holder")),
                        .goals = g_hash_table_new(NULL, NULL),
                        .started = g_async_queue_new(),
                        .held = g_async_queue_new(),
                        .released = g_async_queue_new(),
                        .child_signals = open_child_signals(),
                        .to_caller = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
                        .from_caller = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
    const int cause = start(holder);
    if (!cause)
        return holder;
    error_set(error,
              command ? "cannot start the command under ptrace: %s; start it yourself and use -p"
                      : "cannot watch for libraries: %s",
              g_strerror(cause));
    holder_free(holder);
    return NULL;
}

void holder_free(struct holder *holder)
{
    if (holder->thread) {
        holder->is_ending = true;
        eventfd_write(holder->from_caller, 1);
        g_thread_join(holder->thread);
        for (unsigned i = 0; i < WATCHDOGS; i++)
            timer_delete(holder->watchdogs[i]);
    }
    ring_buffer__free(holder->requests);
    g_hash_table_unref(holder->goals);
    g_async_queue_unref(holder->started);
    g_async_queue_unref(holder->held);
    g_async_queue_unref(holder->released);
    close(holder->child_signals);
    close(holder->to_caller);
    close(holder->from_caller);
    g_free(holder);
}

int holder_fd(const struct holder *holder)
{
    return holder->to_caller;
}

GArray *holder_take_held(struct holder *holder)
{
    GArray *threads = g_array_new(false, false, sizeof(pid_t));

    eventfd_read(holder->to_caller, &(eventfd_t){0});
    for (pid_t tid; (tid = GPOINTER_TO_INT(g_async_queue_try_pop(holder->held)));)
        g_array_append_val(threads, tid);
    return threads;
}

void holder_release(struct holder *holder, const GArray *threads)
{
    for (unsigned i = 0; i < threads->len; i++)
        g_async_queue_push(holder->released, GINT_TO_POINTER(g_array_index(threads, pid_t, i)));
    if (threads->len)
        eventfd_write(holder->from_caller, 1);
}
