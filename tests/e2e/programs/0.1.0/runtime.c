/* Uses every macro of release 0.1.0's header. It stays as it is, whatever the header gains. */
#define TT_RUNTIME "released"
#include <tensortrace.h>

#include "serve.h"

#include <math.h>
#include <unistd.h>

#define UNUSED __attribute__((unused))

static const float clean[6] = {1, 2.5F, 3, 4, 5, 6}, with_nan[6] = {1, 2, NAN, 4, 5, 6};
static const int64_t shape[] = {2, 3}, transposed[] = {1, 2};

static void spans(void)
{
    struct tt_span create = TT_BEGIN_CREATE(TT_MATMUL | TT_PRIMITIVE, "fc");
    TT_END(&create, tt_cache(TT_CACHE_HIT));

    struct tt_span exec = TT_BEGIN(TT_MATMUL, "fc");
    struct tt_span external = TT_BEGIN_EXTERNAL(TT_GEMM, "sgemm");
    usleep(2000);
    TT_END(&external, tt_attr("layout", "row"), tt_attr_float("alpha", 0.5));
    TT_END(&exec, tt_strided(tt_input(TT_F32, clean, 2, shape), transposed),
           tt_output(TT_F32, clean, 2, shape), tt_impl("plain"), tt_attr_int("flops", 36),
           tt_attr_int("bytes", 48));

    TT_BATCH_BEGIN();
    exec = TT_BEGIN(TT_ELTWISE, "log");
    TT_END(&exec, tt_input(TT_F32, clean, 2, shape), tt_output(TT_F32, with_nan, 2, shape));
    exec = TT_BEGIN(TT_OTHER, "a \"quoted\", name");
    TT_END(&exec, tt_status(-3));
    TT_FLUSH();
    TT_BATCH_END();
}

static void device(void)
{
    struct tt_span span = TT_BEGIN_COMPILE("saxpy.cu");
    TT_END(&span, tt_attr_long("source", "void saxpy();\n"));

    TT_ALLOC("gpu:0", 0x1000, 4096);
    TT_ALLOC("gpu:0", 0x2000, 100);
    span = TT_BEGIN_COPY();
    TT_END(&span, tt_attr_int("bytes", 24));
    for (int id = 1; id <= 2; id++) {
        span = TT_BEGIN_LAUNCH("saxpy");
        const int is_traced = TT_ACTIVE(&span);
        TT_END(&span, tt_engine("gpu:0"), tt_await(id), tt_attr_ints("grid", 2, shape),
               tt_on_device(tt_input(TT_F16, clean, 2, shape), "gpu:0"));
        if (is_traced)
            TT_DEVICE_TIME(id, 0, 250000);
    }
    TT_FREE("gpu:0", 0x1000);
}

static void moments(void)
{
    const int32_t at[] = {4, 2};
    const struct tt_item items[] = {tt_attr_int("count", 1)};
    const struct tt_step steps[] = {{TT_STEP_PRODUCE, 1, 0, 0, 1, 0, 2, at, NULL, NULL},
                                    {TT_STEP_LOAD, 2, 1, TT_F32, 1, 0, 2, at, clean, NULL},
                                    {TT_STEP_STORE, 3, 1, TT_F32, 2, 0, 2, at, clean, NULL},
                                    {TT_STEP_END_PRODUCE, 4, 1, 0, 1, 0, 2, at, NULL, NULL}};

    for (int i = 0; i < 4; i++)
        if (TT_WANTS(TT_STEP_KIND(steps[i].code), TT_PIPELINE))
            TT_STEP("f", &steps[i]);
    TT_EVENT(TT_KIND_EXEC, TT_OTHER, "mark", tt_list(items, 1));
    TT_DUMP("logits", tt_output(TT_F32, clean, 2, shape));
    TT_CALL("sum", 21, 1);
    TT_VAR_LOAD(3, 4, tt_input(TT_F32, clean, 2, shape));
    if (TT_WANTS_VAR(3))
        TT_VAR_STORE(3, 5, tt_output(TT_F32, clean, 2, shape), tt_attr_long("value", "[1 2.5]"));
}

static int check(int count)
{
    TT_CHECK(count > 0, 1, TT_MATMUL, "%d is too few", count);
    TT_CHECK_CREATE(count < 9, 2, TT_MATMUL, "too many");
    TT_REQUIRE(TT_KIND_DISPATCH, count != 5, 3, TT_MATMUL, "odd");
    return 0;
}

static void messages(void)
{
    TT_ERROR(TT_OTHER, "checks gave %d", check(0));
    TT_WARN(TT_OTHER, "checks gave %d", check(9));
    TT_INFO(TT_OTHER, "checks gave %d", check(5));
    TT_DISPATCH(TT_MATMUL, "declined");
    TT_DEBUGINFO(2, TT_OTHER, "detail");
    TT_LOG(TT_KIND_INFO, TT_OTHER, "any %s", "kind");
}

static void everything(UNUSED long unused)
{
    struct tt_span span = TT_BEGIN(TT_GRAPH, "step");

    spans();
    device();
    moments();
    messages();
    TT_END(&span);
}

/* Enough to fill a ring or to use up a budget. */
static void flood(long count)
{
    for (long i = 0; i < count; i++) {
        struct tt_span span = TT_BEGIN(TT_OTHER, "_flood");
        TT_END(&span);
    }
}

static void get_stuck(UNUSED long unused)
{
    UNUSED struct tt_span span = TT_BEGIN(TT_GRAPH, "stuck");
}

int main(void)
{
    return serve((const struct request[]){
        {"everything", everything}, {"flood", flood}, {"stuck", get_stuck}, {0}});
}
