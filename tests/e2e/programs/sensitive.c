/* Does things that go differently under ptrace, or with breakpoints in the code. */
#define _GNU_SOURCE 1
#include <tensortrace.h>

#include <serve.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

extern char _init[], etext[];

static void work(long count)
{
    while (count--) {
        struct tt_span span = TT_BEGIN(TT_MATMUL, "work");
        TT_END(&span);
    }
}

/* Prints what epoll_wait() returns, when a child's end sends a signal that is ignored. */
static void wait_through_signal(long milliseconds)
{
    const int nothing = epoll_create1(0);

    if (fork() == 0) {
        usleep(milliseconds * 1000 / 2);
        _exit(0);
    }
    printf("%d\n", epoll_wait(nothing, &(struct epoll_event){0}, 1, (int)milliseconds));
    wait(NULL);
}

/* Puts a copy in anonymous memory in place of its code, but for the first pages. */
static void move_code(long pages_kept)
{
    const long page = getpagesize();
    char *start = (char *)((long)_init & -page) + pages_kept * page;
    const size_t size = (etext - start + page - 1) & -page;
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    memcpy(copy, start, size);
    if (mprotect(copy, size, PROT_READ | PROT_EXEC) ||
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start)
        abort();
}

static void work_in_child(long count)
{
    int status;

    if (fork() == 0) {
        work(count);
        _exit(0);
    }
    wait(&status);
    printf("%d\n", status);
}

/* Runs itself, to make one span, in each way that the C library has; and fails to run another. */
static void run_itself(long unused __attribute__((unused)))
{
    char path[4096] = "", *command[] = {path, "work", NULL};
    pid_t pid;

    if (readlink("/proc/self/exe", path, sizeof path - 1) < 0 || setenv("SELF", path, 1) ||
        system("\"$SELF\" work") || pclose(popen("\"$SELF\" work", "r")) || /* NOLINT */
        posix_spawn(&pid, path, NULL, NULL, command, environ) ||
        posix_spawnp(&pid, path, NULL, NULL, command, environ) ||
        !posix_spawn(&pid, "/no such program", NULL, NULL, command, environ))
        abort();
    if (vfork() == 0) /* NOLINT */
        _exit(execv(path, command));
    if (fork() == 0)
        _exit(execv(path, command));
    while (wait(NULL) > 0)
        continue;
}

/* Forks workers while an ignored signal arrives, a little later each time. Under ptrace, the kernel
 * restarts a fork that such a signal meets. */
static void fork_through_signals(long count)
{
    signal(SIGALRM, SIG_IGN);
    for (long i = 1; i <= count; i++) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 5 * i}, NULL);
        work_in_child(1);
    }
}

int main(int argc, char **argv __attribute__((unused)))
{
    static const struct request requests[] = {{"work", work},
                                              {"wait_through_signal", wait_through_signal},
                                              {"move_code", move_code},
                                              {"work_in_child", work_in_child},
                                              {"run_itself", run_itself},
                                              {"fork_through_signals", fork_through_signals},
                                              {0}};

    if (argc == 1)
        return serve(requests);
    work(1);
    return 0;
}
