/* A job whose libraries, threads and processes come and go. It runs in a folder that has the builds
 * of versions.c as 0.so, 1.so and 2.so. $PLUG_IN says how it keeps the file that it overwrites:
 * closed, open for writing, or as a memfd. */
#define _GNU_SOURCE 1
#define TT_RUNTIME "restless"
#include <tensortrace.h>

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <serve.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_MS 60000
#define SPANS_PER_PROCESS 3

static char plug_in_path[64];
static int kept_open = -1;
static void *plug_in;
static char *work_command[] = {NULL, "work", NULL};

static void copy_version(long version, const char *path, int kept)
{
    const char name[] = {(char)('0' + version), '.', 's', 'o', 0};
    const int from = open(name, O_RDONLY);
    const int to = kept < 0 ? open(path, O_WRONLY | O_CREAT, 0755) : dup(kept);

    if (ftruncate(to, 0) || lseek(to, 0, SEEK_SET) || sendfile(to, from, NULL, 1 << 24) <= 0)
        abort();
    close(from);
    close(to);
}

static long call(void *library, const char *name)
{
    return ((long (*)(void))dlsym(library, name))();
}

static void await_probes_in(void *library)
{
    for (int waited = 0; !(int)call(library, "is_traced"); waited++)
        if (waited == PATIENCE_MS || usleep(1000))
            abort();
}

static void await_probes(long unused __attribute__((unused)))
{
    await_probes_in(plug_in);
}

static void compute(long unused __attribute__((unused)))
{
    printf("%ld\n", call(plug_in, "compute"));
}

/* The same inode gets the new version, with no pause between the steps. */
static void reload(long version)
{
    if (plug_in)
        dlclose(plug_in);
    copy_version(version, plug_in_path, kept_open);
    if (!(plug_in = dlopen(plug_in_path, RTLD_NOW)))
        abort();
    compute(0);
}

static void use_new_library(int waits)
{
    static int number;
    char path[64];

    snprintf(path, sizeof path, "./%d-%d.so", getpid(), number++);
    copy_version(0, path, -1);
    void *library = dlopen(path, RTLD_NOW);
    if (waits)
        await_probes_in(library);
    call(library, "compute");
    dlclose(library);
    unlink(path);
}

static void libraries(long count)
{
    while (count--)
        use_new_library(1);
}

static void fleeting_library(long waits)
{
    use_new_library((int)waits);
}

static void work(void)
{
    for (int i = 0; i < SPANS_PER_PROCESS; i++) {
        struct tt_span span = TT_BEGIN(TT_MATMUL, "work");
        TT_END(&span);
    }
    dprintf(STDOUT_FILENO, "worked %d\n", getpid());
}

enum way { FORK, FORK_AND_EXEC, SPAWN, DAEMON, WAYS };

static void start_process(enum way way, useconds_t delay_us)
{
    pid_t pid;

    if (way == SPAWN) {
        posix_spawn(&pid, work_command[0], NULL, NULL, work_command, environ);
    } else if (fork() == 0) {
        if (way == DAEMON && fork())
            _exit(0);
        usleep(delay_us);
        if (way == FORK_AND_EXEC)
            execv(work_command[0], work_command);
        work();
        _exit(0);
    }
}

/* Each process inherits the pipe, so it closes once the daemons have ended too. */
static void await_processes(const int alive[2])
{
    close(alive[1]);
    if (read(alive[0], &(char){0}, 1))
        abort();
    close(alive[0]);
    while (wait(NULL) > 0)
        continue;
}

static void start_all(long count, long at_once, useconds_t delay_us)
{
    for (long started = 0; started < count; started += at_once) {
        int alive[2];
        if (pipe(alive))
            abort();
        for (long i = 0; i < at_once; i++)
            start_process((started + i) % WAYS, delay_us);
        await_processes(alive);
    }
}

static void processes(long count)
{
    start_all(count, WAYS, 5000);
}

static void fleeting_processes(long count)
{
    start_all(count, WAYS, 0);
}

static void crowd(long count)
{
    start_all(count, count, 2000000);
}

static void *exit_in_span(void *unused)
{
    struct tt_span span = TT_BEGIN(TT_GRAPH, "abandoned");

    TT_EVENT(TT_KIND_EXEC, TT_OTHER, "inside");
    pthread_exit(unused);
    TT_END(&span);
}

static void threads(long count)
{
    for (pthread_t thread; count--; pthread_join(thread, NULL))
        pthread_create(&thread, NULL, exit_in_span, NULL);
}

/* Forty random steps. */
static void churn(long seed)
{
    unsigned state = seed;
    int alive[2];

    if (pipe(alive))
        abort();
    for (int step = 0; step < 40; step++) {
        const int choice = rand_r(&state) % 8, pause_us = rand_r(&state) % 30000;
        if (choice < WAYS)
            start_process(choice, pause_us % 3 * 10000);
        else if (choice == WAYS)
            threads(3);
        else if (choice == WAYS + 1)
            use_new_library(0);
        else
            reload(rand_r(&state) % 3);
        usleep(pause_us);
        compute(0);
    }
    await_processes(alive);
}

int main(int argc, char **argv)
{
    static const struct request requests[] = {{"reload", reload},
                                              {"compute", compute},
                                              {"await_probes", await_probes},
                                              {"libraries", libraries},
                                              {"fleeting_library", fleeting_library},
                                              {"processes", processes},
                                              {"fleeting_processes", fleeting_processes},
                                              {"crowd", crowd},
                                              {"threads", threads},
                                              {"churn", churn},
                                              {0}};
    const char *keeping = getenv("PLUG_IN");

    if (argc > 1) {
        work();
        return 0;
    }
    work_command[0] = argv[0];
    snprintf(plug_in_path, sizeof plug_in_path, "./%d.so", getpid());
    if (keeping && strcmp(keeping, "open") == 0)
        kept_open = open(plug_in_path, O_RDWR | O_CREAT | O_CLOEXEC, 0755);
    if (keeping && strcmp(keeping, "memfd") == 0)
        snprintf(plug_in_path, sizeof plug_in_path, "/proc/self/fd/%d",
                 kept_open = memfd_create("plug-in", MFD_CLOEXEC));
    return serve(requests);
}
