/* A target with something for every analysis. */
#define TT_RUNTIME "job"
#include <tensortrace.h>

#include "serve.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

static pthread_barrier_t worked;
static const float numbers[6] = {1, 2.5F, 3, 4, 5, 6};
static const int64_t wide[] = {2, 3}, tall[] = {3, 2}, transposed[] = {1, 3};

static void layer(int64_t rows)
{
    const int64_t shape[] = {rows, 3};
    struct tt_span whole = TT_BEGIN(TT_GRAPH, "layer");

    struct tt_span part = TT_BEGIN(TT_MATMUL, "fc");
    usleep(300);
    TT_END(&part, tt_input(TT_F32, numbers, 2, shape),
           tt_strided(tt_input(TT_F32, numbers, 2, tall), transposed), tt_impl("plain"),
           tt_attr_int("flops", 1000000));
    for (int i = 0; i < 3; i++) {
        part = TT_BEGIN(TT_ELTWISE, "relu");
        TT_END(&part, tt_output(TT_F32, numbers, 2, wide), tt_attr_float("alpha", 0.1));
    }
    TT_END(&whole);
}

/* Eleven events each. */
static void steps(long count)
{
    for (long i = 0; i < count; i++) {
        struct tt_span span = TT_BEGIN(TT_GRAPH, "step");
        layer(1);
        layer(2);
        TT_END(&span);
    }
}

static void *work(void *count)
{
    steps(*(long *)count);
    return NULL;
}

static void threads(long count)
{
    pthread_t workers[3];

    for (int i = 0; i < 3; i++)
        pthread_create(&workers[i], NULL, work, &count);
    for (int i = 0; i < 3; i++)
        pthread_join(workers[i], NULL);
}

static void *named_work(void *count)
{
    prctl(PR_SET_NAME, "loader\033[2J\xff");
    work(count);
    pthread_barrier_wait(&worked);
    pause();
    return NULL;
}

/* Only the new thread works, and it stays. */
static void named_thread(long count)
{
    pthread_t worker;

    pthread_barrier_init(&worked, NULL, 2);
    pthread_create(&worker, NULL, named_work, &count);
    pthread_barrier_wait(&worked);
}

static void rename_process(long count)
{
    prctl(PR_SET_NAME, "trainer");
    steps(count);
}

/* The peak is 5 MiB, and 3 stay. */
static void use_memory(void)
{
    TT_ALLOC("cpu", 0x1000, 1 << 20);
    TT_ALLOC("cpu", 0x2000, 4 << 20);
    TT_FREE("cpu", 0x2000);
    TT_ALLOC("cpu", 0x3000, 2 << 20);
}

static void use_device(void)
{
    struct tt_span span = TT_BEGIN_COMPILE("saxpy.cu");
    TT_END(&span, tt_attr_long("source", "__global__ void saxpy() {}\n"));

    for (int id = 1; id <= 2; id++) {
        span = TT_BEGIN_LAUNCH("saxpy");
        TT_END(&span, tt_engine("gpu:0"), tt_attr_ints("grid", 2, wide), tt_attr_int("stream", 7),
               tt_await(id));
    }
    TT_DEVICE_TIME(1, 0, 5000000);
    TT_DEVICE_TIME(2, 0, 3000000);
}

/* The launch is most of its parent's time, and its device time follows on request. */
static void launch(long id)
{
    struct tt_span whole = TT_BEGIN(TT_GRAPH, "forward"), span = TT_BEGIN_LAUNCH("saxpy");

    usleep(2000);
    TT_END(&span, tt_await(id));
    TT_END(&whole, tt_input(TT_F32, NULL, 1, &(int64_t){id}));
}

static void device_time(long id)
{
    TT_DEVICE_TIME(id, 0, 1000);
}

static void run_pipeline(void)
{
    const int32_t coordinates[] = {4, -1};

    TT_STEP("f", &((struct tt_step){.code = TT_STEP_PRODUCE, .id = 1}));
    TT_STEP("f",
            &((struct tt_step){TT_STEP_STORE, 2, 1, TT_F32, 1, 0, 2, coordinates, numbers, 0}));
    TT_STEP("f", &((struct tt_step){.code = TT_STEP_END_PRODUCE, .id = 3, .parent = 1}));
}

static void everything(long count)
{
    struct tt_span whole = TT_BEGIN(TT_GRAPH, "everything");

    struct tt_span span = TT_BEGIN_CREATE(TT_MATMUL, "fc");
    TT_END(&span, tt_cache(TT_CACHE_MISS));
    steps(count);
    span = TT_BEGIN(TT_OTHER, "a \"b\",\\ \033[2J\n\xff");
    TT_END(&span, tt_status(-3), tt_on_device(tt_input(TT_F16, NULL, 0, NULL), "gpu:0"));
    TT_WARN(TT_MATMUL, "slow path");
    TT_DEBUGINFO(2, TT_MATMUL, "blocking %d", 8);
    TT_DUMP("logits", tt_output(TT_F32, numbers, 2, wide));
    TT_VAR_STORE(3, 17, tt_output(TT_F32, numbers, 2, wide), tt_attr_long("value", "[1 2.5]"));
    TT_CALL("sum", 21, 1);
    use_memory();
    use_device();
    run_pipeline();
    TT_END(&whole);
}

/* Each has a name of its own. */
static void names(long count)
{
    char name[64];

    TT_BATCH_BEGIN();
    for (long i = 0; i < count; i++) {
        snprintf(name, sizeof name, "op%ld", i);
        struct tt_span span = TT_BEGIN(TT_ELTWISE, name);
        TT_END(&span, tt_input(TT_F32, numbers, 2, wide));
    }
    TT_BATCH_END();
}

/* The last two keys differ only in bytes that are not UTF-8. */
static void repeats(long flops)
{
    struct tt_span span = TT_BEGIN(TT_MATMUL, " =1+1");

    TT_END(&span, tt_attr_int("flops", 1), tt_impl("plain"), tt_attr_int("flops", flops),
           tt_attr_int("k\xfe", 1), tt_attr_int("k\xff", 2));
}

static void recursion(long count)
{
    struct tt_span whole = TT_BEGIN(TT_GRAPH, "visit");

    TT_BATCH_BEGIN();
    for (long i = 0; i < count; i++) {
        struct tt_span part = TT_BEGIN(TT_GRAPH, "visit");
        TT_END(&part);
    }
    TT_BATCH_END();
    TT_END(&whole);
}

/* Ten events each, as fast as they come, in ever more shapes. */
static void flood(long count)
{
    static int64_t tokens;

    TT_BATCH_BEGIN();
    for (long i = 0; i < count; i++) {
        const int64_t shape[] = {++tokens / 100, 768};
        struct tt_span whole = TT_BEGIN(TT_GRAPH, "layer");
        for (int j = 0; j < 9; j++) {
            struct tt_span part = TT_BEGIN(TT_MATMUL, j % 2 ? "up" : "down");
            TT_END(&part, tt_input(TT_F32, NULL, 2, shape), tt_output(TT_F32, NULL, 2, shape));
        }
        TT_END(&whole);
    }
    TT_BATCH_END();
}

static void dump(long elements)
{
    float *data = malloc(elements * sizeof *data);

    for (long i = 0; i < elements; i++)
        data[i] = (float)(i % 1001);
    TT_DUMP("large", tt_output(TT_F32, data, 1, &(int64_t){elements}));
    free(data);
}

int main(void)
{
    return serve((const struct request[]){{"steps", steps},
                                          {"threads", threads},
                                          {"everything", everything},
                                          {"launch", launch},
                                          {"device_time", device_time},
                                          {"names", names},
                                          {"named_thread", named_thread},
                                          {"rename", rename_process},
                                          {"repeats", repeats},
                                          {"recursion", recursion},
                                          {"flood", flood},
                                          {"dump", dump},
                                          {0}});
}
