#include "sampling/timers.h"

#include "event/sample.h"
#include "target/process.h"

#include "tracer/running.skel.h"
#include "tracer/waiting.skel.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_TRIES 4
#define HIGHEST_PRIORITY (-20)

/* The pace of ticks changes slowly, or it would favour the waits that change it. */
#define TICKS_REMEMBERED 32

const struct program running_program = {"running", running_bpf__elf_bytes};
const struct program waiting_program = {"waiting", waiting_bpf__elf_bytes};

struct timed_process {
    int iterator;   /* a link */
    GArray *timers; /* descriptors */
};

struct timers {
    int running, waiting; /* programs */
    int sampled;          /* the map */
    const volatile struct tt_control *control;
    uint64_t period_ns;
    GThread *ticker;
    GMutex lock; /* of the rest */
    GCond changed;
    GHashTable *processes; /* by pid */
    bool is_stopping;
};

static void close_descriptor(void *fd)
{
    close(*(int *)fd);
}

static void process_free(void *pointer)
{
    struct timed_process *process = pointer;

    close(process->iterator);
    g_array_unref(process->timers);
    g_free(process);
}

/* The program writes nothing to the iterator, so one read runs it for every thread. */
static void sample_waiting_threads(G_GNUC_UNUSED void *pid, void *process,
                                   G_GNUC_UNUSED void *unused)
{
    const int pass = bpf_iter_create(((const struct timed_process *)process)->iterator);
    char byte;

    while (pass >= 0 && read(pass, &byte, 1) < 0 && errno == EAGAIN)
        continue;
    close(pass);
}

/* A tick that waited for a core would come just when the job sleeps, so it takes one at once, if it
 * has the rights. It keeps it for microseconds. Ticks are irregular, so that they keep time with no
 * loop of the job. */
static void *tick(void *context)
{
    struct timers *timers = context;
    double finding = 1; /* the share of recent ticks that found a new wait */

    setpriority(PRIO_PROCESS, 0, HIGHEST_PRIORITY);
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    g_mutex_lock(&timers->lock);
    while (!timers->is_stopping) {
        const uint64_t waits = timers->control->new_waits;
        g_hash_table_foreach(timers->processes, sample_waiting_threads, NULL);
        finding += ((timers->control->new_waits != waits) - finding) / TICKS_REMEMBERED;
        const double pause_us = (double)timers->period_ns / 1000 * g_random_double_range(0.7, 1.3) *
                                (periods_between_ticks(finding));
        if (g_hash_table_size(timers->processes))
            g_cond_wait_until(&timers->changed, &timers->lock,
                              g_get_monotonic_time() + (int64_t)pause_us);
        else
            g_cond_wait(&timers->changed, &timers->lock);
    }
    g_mutex_unlock(&timers->lock);
    return NULL;
}

static int load(struct programs *programs, const struct program *program, GError **error)
{
    const struct bpf_object *object = programs_load(programs, program, error);

    return object ? bpf_program__fd(bpf_object__next_program(object, NULL)) : -1;
}

struct timers *timers_new(struct programs *programs, uint64_t period_ns, GError **error)
{
    const int running = load(programs, &running_program, error);
    const int waiting = running < 0 ? -1 : load(programs, &waiting_program, error);

    if (waiting < 0)
        return NULL;
    struct timers *timers = g_new(struct timers, 1);
    *timers = (struct timers){running,
                              waiting,
                              programs_map_fd(programs, "tt_sampled"),
                              programs_control(programs),
                              period_ns,
                              .processes = g_hash_table_new_full(NULL, NULL, NULL, process_free)};
    timers->ticker = g_thread_new("ticker", tick, timers);
    return timers;
}

void timers_free(struct timers *timers)
{
    g_mutex_lock(&timers->lock);
    timers->is_stopping = true;
    g_cond_signal(&timers->changed);
    g_mutex_unlock(&timers->lock);
    g_thread_join(timers->ticker);
    g_hash_table_unref(timers->processes);
    g_free(timers);
}

/* Returns 0 or an errno. A thread that has ended needs no timer. */
static int add_timer(const struct timers *timers, pid_t tid, GArray *opened)
{
    const struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE,
                                          .size = sizeof clock,
                                          .config = PERF_COUNT_SW_TASK_CLOCK,
                                          .sample_period = timers->period_ns,
                                          .inherit = true,
                                          .inherit_thread = true};
    const int timer = (int)syscall(SYS_perf_event_open, &clock, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

    if (timer < 0)
        return errno == ESRCH ? 0 : errno;
    g_array_append_val(opened, timer);
    return ioctl(timer, PERF_EVENT_IOC_SET_BPF, timers->running) ? errno : 0;
}

/* A thread that starts meanwhile may or may not inherit a timer, so start again if one has. Threads
 * are listed in the order of their starts. */
static int add_timers(const struct timers *timers, pid_t pid, GArray *opened)
{
    for (unsigned tries = 1;; tries++) {
        g_autoptr(GArray) before = process_threads(pid);
        int status = 0;
        for (unsigned i = 0; !status && i < before->len; i++)
            status = add_timer(timers, g_array_index(before, pid_t, i), opened);
        g_autoptr(GArray) after = process_threads(pid);
        if (status || tries == MAX_TRIES || !before->len || !after->len ||
            g_array_index(before, pid_t, before->len - 1) ==
                g_array_index(after, pid_t, after->len - 1))
            return status;
        g_array_set_size(opened, 0);
    }
}

static int link_iterator(const struct timers *timers, pid_t pid)
{
    union bpf_iter_link_info threads = {0};
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &threads,
                .iter_info_len = sizeof threads);

    threads.task.pid = pid;
    return bpf_link_create(timers->waiting, 0, BPF_TRACE_ITER, &options);
}

bool timers_add(struct timers *timers, pid_t pid, GError **error)
{
    struct timed_process *process = g_new(struct timed_process, 1);

    *process =
        (struct timed_process){link_iterator(timers, pid), g_array_new(false, false, sizeof(int))};
    g_array_set_clear_func(process->timers, close_descriptor);
    const int status =
        process->iterator < 0 ? -process->iterator : add_timers(timers, pid, process->timers);
    if (status) {
        process_free(process);
        timers_remove(timers, pid);
        if (!process_has_ended(pid))
            error_set(error, "cannot sample pid %d: %s; see `tensortrace doctor`", pid,
                      g_strerror(status));
        return false;
    }
    bpf_map_update_elem(timers->sampled, &pid, &(struct tt_sampled){0}, BPF_NOEXIST);
    g_mutex_lock(&timers->lock);
    g_hash_table_insert(timers->processes, GINT_TO_POINTER(pid), process);
    g_cond_signal(&timers->changed);
    g_mutex_unlock(&timers->lock);
    return true;
}

void timers_remove(struct timers *timers, pid_t pid)
{
    g_mutex_lock(&timers->lock);
    g_hash_table_remove(timers->processes, GINT_TO_POINTER(pid));
    g_mutex_unlock(&timers->lock);
    bpf_map_delete_elem(timers->sampled, &pid);
}

void timers_set_python(struct timers *timers, pid_t pid, const struct python_layout *layout)
{
    const struct tt_sampled sampled = {*layout, .lost = timers_lost(timers, pid)};

    bpf_map_update_elem(timers->sampled, &pid, &sampled, BPF_ANY);
}

uint64_t timers_lost(const struct timers *timers, pid_t pid)
{
    struct tt_sampled sampled = {0};

    bpf_map_lookup_elem(timers->sampled, &pid, &sampled);
    return sampled.lost;
}
