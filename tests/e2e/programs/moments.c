/* A pipeline, a VM and a device, as far as their events go. */
#define TT_RUNTIME "accelerate"
#include <tensortrace.h>

#include "serve.h"

#include <pthread.h>
#include <unistd.h>

#define UNUSED __attribute__((unused))

static const int64_t shape[] = {2};
static const int32_t pair[] = {7, 8};

static void on_another_thread(void *(*work)(void *))
{
    pthread_t thread;

    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
}

static void mark(const char *name, int32_t code, int32_t id, int32_t parent, const char *tag)
{
    const struct tt_step step = {code, id, parent, 0, 1, 0, 2, pair, NULL, tag};

    TT_STEP(name, &step);
}

static void *store_vector(UNUSED void *unused)
{
    const int32_t coordinates[] = {0, 1, 5, 5};
    const float lanes[] = {0.5F, 1.5F};
    const struct tt_step step = {TT_STEP_STORE, 4, 3, TT_F32, 2, 1, 4, coordinates, lanes, NULL};

    TT_STEP("f", &step);
    return NULL;
}

static void pipeline(UNUSED long unused)
{
    const struct tt_step load = {TT_STEP_LOAD, 5, 3, TT_I32, 1, 0, 1, pair, pair + 1, NULL};
    const struct tt_step huge = {TT_STEP_LOAD, 6, 3, TT_I32, 1 << 30, 0, -1, pair, pair, NULL};
    struct tt_span span = TT_BEGIN(TT_PIPELINE, "blur");

    TT_BATCH_BEGIN();
    mark("blur", TT_STEP_BEGIN_PIPELINE, 1, 0, NULL);
    mark("f", TT_STEP_TAG, 2, 1, "text");
    mark("f", TT_STEP_PRODUCE, 3, 1, NULL);
    TT_FLUSH();
    on_another_thread(store_vector);
    TT_STEP("g", &load);
    TT_STEP("g", &huge);
    mark("f", TT_STEP_END_PRODUCE, 7, 3, NULL);
    mark("blur", TT_STEP_END_PIPELINE, 8, 1, NULL);
    TT_BATCH_END();
    TT_END(&span);
}

static void bursts(long count)
{
    const struct tt_step load = {TT_STEP_LOAD, 5, 0, TT_I32, 1, 0, 1, pair, pair + 1, NULL};

    TT_BATCH_BEGIN();
    for (long burst = 0; burst < count; burst++) {
        for (int i = 0; i < 10; i++)
            TT_STEP("g", &load);
        on_another_thread(store_vector);
    }
    TT_BATCH_END();
}

static const char *format_value(int var)
{
    static char text[5000];

    printf("%d\n", var);
    return (const char *)memset(text, 'v', sizeof text - 1);
}

/* Prints the variables whose values it was asked for. */
static void machine(UNUSED long unused)
{
    TT_VAR_LOAD(2, 17, tt_input(TT_I32, pair, 1, shape));
    for (int var = 2; var <= 3; var++)
        TT_VAR_STORE(var, 18, tt_output(TT_I32, pair, 1, shape),
                     tt_attr_long("value", TT_WANTS_VAR(var) ? format_value(var) : NULL));
    TT_VAR_STORE(35, 19, tt_attr_long("value", "1.5"));
    TT_CALL("sum", 21, 1, tt_attr_int("stack_len", 1));
    TT_CALL("rand", 22, 0);
}

static void memory(UNUSED long unused)
{
    TT_ALLOC("cuda:0", 0x1000, 4096);
    TT_ALLOC("cuda:0", 0x3000, 0);
    TT_ALLOC("cuda:1", 0x1000, 100);
    TT_ALLOC("cuda:0", 0x4000, 3 << 20);
    TT_FREE("cuda:0", 0x1000);
    TT_FREE("cuda:0", 0x9000);
    TT_FREE("cpu", pair);
}

/* Two blocks at the peak of each turn, at new addresses. */
static void turnover(long turns)
{
    for (long i = 1; i <= turns; i++) {
        TT_ALLOC("cpu", 0x1000 * i, 100);
        TT_ALLOC("cpu", 0x1000 * i + 0x100, 20);
        TT_FREE("cpu", 0x1000 * i);
        TT_FREE("cpu", 0x1000 * i + 0x100);
    }
}

/* An alloc that is timed, and takes 2 ms. */
static void slow_alloc(UNUSED long unused)
{
    TT_ALLOC("cpu", 0x1000, 100);
    TT_ALLOC("cpu", 0x2000, 20);
    TT_FREE("cpu", 0x1000);
    struct tt_span span = TT_I_BEGIN(TT_KIND_MEMORY, TT_MEMORY, "alloc");
    usleep(2000);
    TT_END(&span, tt_attr_int("address", 0x3000), tt_attr_int("bytes", 3));
}

static void compile(UNUSED long unused)
{
    char source[400];
    struct tt_span span = TT_BEGIN_COMPILE("saxpy.cu");

    snprintf(source, sizeof source, "void f()\n{%300s}\033\n", "");
    TT_END(&span, tt_attr_long("source", source), tt_attr_long("log", "1 warning"));
    TT_INFO(TT_KERNEL, "%d devices", 2);
}

static void launch(const char *name, int64_t id, int status)
{
    const int64_t grid[] = {128, id == 1 ? 1 : 4, 1}, block[] = {256, 1, 1};
    struct tt_span span = TT_BEGIN_LAUNCH(name);

    if (id == 2)
        TT_DEVICE_TIME(2, 0, 0);
    TT_END(&span, tt_attr_ints("grid", 3, grid), tt_attr_ints("block", 3, block),
           tt_engine("cuda:0"), tt_await(id), tt_status(status));
}

static void *report_times(UNUSED void *unused)
{
    TT_DEVICE_TIME(99, 0, 5);
    TT_DEVICE_TIME(1, 12345, UINT64_C(125000000000));
    return NULL;
}

static void launches(UNUSED long unused)
{
    struct tt_span span = TT_BEGIN(TT_GRAPH, "step");

    launch("late", 1, 0);
    launch("early", 2, 0);
    launch("never", 3, 0);
    launch("refused", 4, 700);
    TT_END(&span);
    on_another_thread(report_times);
}

static void backlog(long count)
{
    TT_BATCH_BEGIN();
    for (long i = 0; i < count; i++)
        launch("queued", 1000 + i, 0);
    TT_BATCH_END();
}

int main(void)
{
    const struct request requests[] = {{"pipeline", pipeline},     {"machine", machine},
                                       {"memory", memory},         {"compile", compile},
                                       {"launches", launches},     {"backlog", backlog},
                                       {"bursts", bursts},         {"turnover", turnover},
                                       {"slow_alloc", slow_alloc}, {NULL, NULL}};

    return serve(requests);
}
