/* A runtime whose processes and threads come and go in awkward ways. */
#define _GNU_SOURCE 1
#define TT_RUNTIME "myrt"
#include <tensortrace.h>

#include <linux/sched.h>
#include <pthread.h>
#include <serve.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static char **command;

static void work(long count)
{
    for (long i = 0; i < count; i++) {
        struct tt_span span = TT_BEGIN(TT_MATMUL, "work");
        TT_END(&span, tt_attr_int("number", i));
    }
}

static void pid(long offset)
{
    printf("%ld\n", getpid() + offset);
}

/* Prints how many gates are open, and whether a site would evaluate its arguments. */
static void gates(long open)
{
    for (int gate = 0; gate < TT_GATE_COUNT; gate++)
        open += tt_v1_gates.open[gate] != 0;
    printf("%ld\n%d\n", open, TT_WANTS(TT_KIND_EXEC, TT_MATMUL));
}

/* A child takes over the requests, until it quits. It gets the pid given, unless that is 0. */
static void hand_over(long wanted)
{
    const pid_t pids[] = {(pid_t)wanted};
    struct clone_args arguments = {
        .exit_signal = SIGCHLD, .set_tid = wanted ? (uintptr_t)pids : 0, .set_tid_size = !!wanted};
    const long child = syscall(SYS_clone3, &arguments, sizeof arguments);

    if (child < 0)
        abort();
    if (child)
        wait(NULL);
}

/* As hand_over(), to a grandchild whose parent ends at once. */
static void daemonize(long status)
{
    int alive[2];

    if (pipe(alive))
        abort();
    if (fork()) {
        close(alive[1]);
        exit((int)read(alive[0], &status, 1));
    }
    if (fork())
        _exit(0);
}

static void *call_exec(void *unused)
{
    execv(command[1], command + 1);
    return unused;
}

/* A second thread runs the program that the arguments name. */
static void exec_in_thread(long unused)
{
    pthread_t thread;

    pthread_create(&thread, NULL, call_exec, (void *)unused);
    pthread_join(thread, NULL);
}

static void *work_together(void *barrier)
{
    struct tt_span span = TT_BEGIN(TT_GRAPH, "thread");

    pthread_barrier_wait(barrier);
    work(3);
    TT_END(&span, tt_attr_int("tid", gettid()));
    return NULL;
}

/* All the threads are inside a span at once. */
static void crowd(long count)
{
    pthread_t threads[count];
    pthread_barrier_t barrier;

    pthread_barrier_init(&barrier, NULL, count);
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, work_together, &barrier))
            abort();
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void *leave_batch_open(void *count)
{
    TT_BATCH_BEGIN();
    work((long)count);
    return NULL;
}

static void thread_in_batch(long count)
{
    pthread_t thread;

    pthread_create(&thread, NULL, leave_batch_open, (void *)count);
    pthread_join(thread, NULL);
}

static void stay_in_batch(long count)
{
    leave_batch_open((void *)count);
}

/* The thread ends inside a span. */
static void *abandon(void *unused)
{
    struct tt_span span = TT_BEGIN(TT_MATMUL, "abandoned");

    pthread_exit(unused);
    TT_END(&span);
}

static void thread_in_span(long unused)
{
    pthread_t thread;

    pthread_create(&thread, NULL, abandon, (void *)unused);
    pthread_join(thread, NULL);
}

static void *take_requests(void *unused);

/* A second thread takes over the requests, and the first ends. */
static void hand_over_to_thread(long unused)
{
    pthread_t thread;

    pthread_create(&thread, NULL, take_requests, (void *)unused);
    puts("done");
    pthread_exit(NULL);
}

static void quit(long status)
{
    exit((int)status);
}

static void *take_requests(void *unused __attribute__((unused)))
{
    static const struct request requests[] = {{"work", work},
                                              {"pid", pid},
                                              {"gates", gates},
                                              {"hand_over", hand_over},
                                              {"daemonize", daemonize},
                                              {"exec_in_thread", exec_in_thread},
                                              {"crowd", crowd},
                                              {"quit", quit},
                                              {"hand_over_to_thread", hand_over_to_thread},
                                              {"thread_in_batch", thread_in_batch},
                                              {"stay_in_batch", stay_in_batch},
                                              {"thread_in_span", thread_in_span},
                                              {0}};

    exit(serve(requests));
}

int main(int argc __attribute__((unused)), char **argv)
{
    command = argv;
    setvbuf(stdin, NULL, _IONBF, 0); /* requests pass from one process to the next */
    take_requests(NULL);
}
