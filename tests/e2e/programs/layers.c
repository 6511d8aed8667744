/* Spans and batches that cross files. Built with -DLIBRARY as each of two libraries, and as the
 * program that loads those named on its command line. */
#define _GNU_SOURCE 1
#include <tensortrace.h>

#ifdef LIBRARY
void in_span(const char *name, void (*body)(void))
{
    struct tt_span span = TT_BEGIN(TT_OTHER, name);
    body();
    TT_END(&span);
}

void in_batch(void (*body)(void))
{
    TT_BATCH_BEGIN();
    body();
    TT_BATCH_END();
}
#else
#include <dlfcn.h>
#include <pthread.h>
#include <serve.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
    void (*in_span)(const char *name, void (*body)(void));
    void (*in_batch)(void (*body)(void));
} outer, inner;
static void (*innermost)(void);
static pthread_barrier_t all_inside;
static long rounds = 1;

static void nothing(void) {}

static void inner_span(void)
{
    inner.in_span("inner", innermost);
}

static void spans(void)
{
    for (long i = 0; i < rounds; i++)
        outer.in_span("outer", inner_span);
}

static void *batch(void *unused)
{
    outer.in_batch(spans);
    return unused;
}

static void batched(long count)
{
    innermost = nothing;
    rounds = count;
    batch(NULL);
}

static void wait_for_all(void)
{
    pthread_barrier_wait(&all_inside);
}

static void *batch_with_all(void *unused)
{
    wait_for_all();
    return batch(unused);
}

static void run_crowd(long count, rlim_t address_space)
{
    pthread_t *threads = calloc(count, sizeof *threads);

    innermost = wait_for_all;
    pthread_barrier_init(&all_inside, NULL, count);
    for (long i = 1; i < count; i++)
        pthread_create(&threads[i], NULL, batch_with_all, NULL);
    setrlimit(RLIMIT_AS, &(struct rlimit){address_space, RLIM_INFINITY});
    batch_with_all(NULL);
    for (long i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

static void crowd(long count)
{
    run_crowd(count, RLIM_INFINITY);
}

static void crowd_without_memory(long count)
{
    run_crowd(count, 0);
}

static void leave_thread(void)
{
    inner.in_span("last", nothing);
    pthread_exit(NULL);
}

/* One thread after another ends inside a batch and two spans. Prints the pages then mapped. */
static void successors(long count)
{
    FILE *sizes = fopen("/proc/self/statm", "r");
    char line[128];

    innermost = leave_thread;
    for (pthread_t thread; count > 0; count--) {
        pthread_create(&thread, NULL, batch, NULL);
        pthread_join(thread, NULL);
    }
    if (fgets(line, sizeof line, sizes))
        puts(strtok(line, " "));
    fclose(sizes);
}

static void fork_child(void)
{
    if (fork() == 0) {
        inner.in_span("child", nothing);
        _exit(0);
    }
    wait(NULL);
}

static void forked(long unused __attribute__((unused)))
{
    innermost = fork_child;
    spans();
}

int main(int argc, char **argv)
{
    void *first = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL), *last = dlopen(argv[argc - 1], RTLD_NOW);

    outer.in_span = dlsym(first, "in_span");
    outer.in_batch = dlsym(first, "in_batch");
    inner.in_span = dlsym(last, "in_span");
    return serve((const struct request[]){{"batched", batched},
                                          {"crowd", crowd},
                                          {"crowd_without_memory", crowd_without_memory},
                                          {"successors", successors},
                                          {"forked", forked},
                                          {0}});
}
#endif
