/* A runtime with the header's probes. Each request emits a known set of events. */
#define _GNU_SOURCE 1
#define TT_RUNTIME "myrt"
#include <tensortrace.h>

#include <dlfcn.h>
#include <pthread.h>
#include <serve.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 8 };

static const int64_t shape[] = {2, 3};
static float x[6], y[6];
static long evaluations;

static void operate(uint64_t component, const char *name, long number)
{
    struct tt_span span = TT_BEGIN(component, name);
    TT_END(&span, tt_attr_int("number", number));
}

static void example(long count)
{
    for (long i = 0; i < count; i++) {
        struct tt_span span = TT_BEGIN(TT_MATMUL, "fc1");
        TT_END(&span, tt_input(TT_F32, x, 2, shape), tt_output(TT_F32, y, 2, shape));
    }
}

static void details(long unused)
{
    const int64_t transposed[] = {1, 2}, dense[] = {3, 1};
    struct tt_span span = TT_BEGIN_CREATE(TT_CONVOLUTION | TT_PRIMITIVE, "conv");

    TT_END(&span, tt_cache(TT_CACHE_HIT), tt_impl("jit:avx2"));
    span = TT_BEGIN_EXTERNAL(TT_GEMM_API, "sgemm");
    TT_END(&span);
    span = TT_BEGIN(TT_REORDER, "layouts");
    TT_END(&span, tt_on_device(tt_output(TT_BF16, y, 2, shape), "cuda:1"),
           tt_strided(tt_input(TT_I8, x, 2, shape), transposed),
           tt_strided(tt_input(TT_U8, x, 2, shape), dense), tt_input(TT_F64, x, 0, NULL),
           tt_attr_float("alpha", 0.25), tt_attr("mode", "fast"));
    span = TT_BEGIN(0, "broken");
    TT_END(&span, tt_status(unused - 5));
}

static int checked(long size)
{
    TT_CHECK_CREATE(size > 0, 1, TT_MATMUL, "size %ld is not positive", size);
    TT_CHECK(size < 10, 2, TT_MATMUL, "size %ld is too large", size);
    return 0;
}

static void messages(long number)
{
    TT_ERROR(TT_MATMUL, "error %ld", number);
    TT_WARN(TT_POOLING, "warning, with \"%s\"", "quotes");
    TT_INFO(TT_OTHER, "status");
    TT_DISPATCH(TT_MATMUL, "no avx512");
    TT_DEBUGINFO(1, TT_MATMUL, "level 1");
    TT_DEBUGINFO(3, TT_MATMUL, "level 3");
    TT_DEBUGINFO(40, TT_MATMUL, "level 40");
    for (long size = 0; size <= 10; size += 5)
        printf("%d\n", checked(size));
}

static void components(long primitives)
{
    for (int bit = 0; bit < 42; bit++)
        if (bit < 25 || bit >= 32)
            operate(UINT64_C(1) << bit | (primitives && bit < 22), "each", bit);
}

static void nest(long slow_us)
{
    struct tt_span outer = TT_BEGIN(TT_GRAPH, "outer");
    struct tt_span middle = TT_BEGIN(TT_ATTENTION, "middle");

    operate(TT_MATMUL, "inner", 0);
    TT_WARN(TT_MATMUL, "note");
    TT_END(&middle);
    usleep(slow_us);
    operate(TT_MATMUL, "sibling", 0);
    TT_END(&outer);
}

static void batched(long count)
{
    TT_BATCH_BEGIN();
    for (long i = 0; i < count; i++) {
        TT_BATCH_BEGIN();
        nest(0);
        TT_BATCH_END();
    }
    TT_BATCH_END();
}

static void *work(void *count)
{
    static int workers;
    const int batches = __atomic_fetch_add(&workers, 1, __ATOMIC_RELAXED) % 2;

    if (batches)
        TT_BATCH_BEGIN();
    for (long i = 0; i < (long)count; i++) {
        struct tt_span step = TT_BEGIN(TT_GRAPH, "step");
        operate(TT_MATMUL, "work", i);
        TT_END(&step, tt_attr_int("number", i), tt_attr_int("tid", gettid()));
    }
    if (batches)
        TT_BATCH_END();
    return NULL;
}

static void threads(long count)
{
    pthread_t workers[WORKERS];

    for (int i = 0; i < WORKERS; i++)
        pthread_create(&workers[i], NULL, work, (void *)count);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
}

static const char *counted(const char *name)
{
    evaluations++;
    return name;
}

/* Prints how many arguments were evaluated, and errno. */
static void arguments(long component)
{
    evaluations = 0;
    errno = EDOM;
    struct tt_span span = TT_BEGIN(component, counted("lazy"));
    TT_END(&span, tt_attr("key", counted("value")));
    TT_WARN(component, "%s", counted("text"));
    printf("%ld %d\n", evaluations, errno == EDOM);
}

static void hostile(long length)
{
    char name[4096] = {0};

    operate(TT_OTHER, "a,\"b\"\ntensortrace,1,1\033[2J\xff\xe2\x80\xae\xc3\xa9", 0);
    operate(TT_OTHER, "=1+1", 0);
    operate(TT_OTHER, memset(name, 'n', length), 0);
}

static void deep(long levels)
{
    struct tt_span spans[256];

    for (long i = 0; i < levels; i++)
        spans[i] = TT_BEGIN(TT_GRAPH, "level");
    while (levels-- > 0)
        TT_END(&spans[levels], tt_attr_int("number", levels));
}

static void hang(long unused)
{
    struct tt_span outer = TT_BEGIN(TT_GRAPH, "model"), inner = TT_BEGIN(TT_MATMUL, "stuck");

    puts("done");
    pause();
    TT_END(&inner, tt_status(unused));
    TT_END(&outer);
}

static void plug_in(long count)
{
    void *library = dlopen(getenv("PLUG_IN"), RTLD_NOW);
    void (*run)(void) = library ? (void (*)(void))dlsym(library, "plug_in_run") : abort;
    struct tt_span span = TT_BEGIN(TT_GRAPH, "host");

    for (long i = 0; i < count; i++)
        run();
    TT_END(&span);
}

static void child(long count)
{
    if (fork() == 0) {
        example(count);
        _exit(0);
    }
    wait(NULL);
}

/* Forks a child that emits until this process ends. */
static void worker(long unused)
{
    const pid_t parent = getpid(), pid = fork();

    while (pid == 0 && getppid() == parent) {
        operate(TT_MATMUL, "worker", unused);
        usleep(5000);
    }
    if (pid == 0)
        _exit(0);
    printf("%d\n", pid);
}

static void on_alarm(int signal)
{
    operate(TT_OTHER, "handler", signal);
    __atomic_fetch_add(&evaluations, 1, __ATOMIC_RELAXED);
}

/* Prints how many handlers ran among the spans. */
static void interrupted(long count)
{
    evaluations = 0;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    ualarm(200, 200);
    example(count);
    ualarm(0, 0);
    printf("%ld\n", __atomic_load_n(&evaluations, __ATOMIC_RELAXED));
}

/* Prints how many gates are open. */
static void gates(long open)
{
#ifndef TT_DISABLE
    for (int gate = 0; gate < TT_GATE_COUNT; gate++)
        open += tt_v1_gates.open[gate] != 0;
#endif
    printf("%ld\n", open);
}

static void quit(long status)
{
    exit((int)status);
}

/* clang-format off */
#define REQUEST(name) {#name, name}
/* clang-format on */

int main(void)
{
    static const struct request requests[] = {
        REQUEST(example),    REQUEST(details),   REQUEST(messages),
        REQUEST(components), REQUEST(nest),      REQUEST(batched),
        REQUEST(threads),    REQUEST(arguments), REQUEST(hostile),
        REQUEST(deep),       REQUEST(hang),      REQUEST(plug_in),
        REQUEST(child),      REQUEST(worker),    REQUEST(interrupted),
        REQUEST(gates),      REQUEST(quit),      {0}};

    return serve(requests);
}
