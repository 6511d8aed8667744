/* Makes a random tree of every kind of event from a seed. `header` uses only tensortrace.h. `mixed`
 * also calls functions that are exported like libtorch's operations, and leaves a span open. */
#define TT_RUNTIME "seeded"
#include <tensortrace.h>

#include "serve.h"

#include <cmath>
#include <random>
#include <unistd.h>
#include <vector>

#define EXPORTED __attribute__((noinline))

static std::mt19937 generator;
static bool calls_adapter;
static std::vector<int64_t> launched;
static int32_t last_id;

static const float clean[6] = {1, 2.5F, 3, 4, 5, 6}, with_nan[6] = {1, 2, NAN, 4, 5, 6},
                   with_inf[6] = {1, 2, 3, 4, INFINITY, 6};
static const int64_t shapes[][2] = {{2, 3}, {3, 2}, {1, 6}};

static int below(int limit)
{
    return static_cast<int>(generator() % limit);
}

static void emit_some(int depth);

namespace at
{
struct Tensor {
    long *fields;
};

namespace _ops
{
struct is_nonzero {
    static bool call(const Tensor &tensor);
};

struct is_signed {
    static bool call(const Tensor &tensor);
};

EXPORTED bool is_nonzero::call(const Tensor &tensor)
{
    usleep(1);
    return tensor.fields;
}

EXPORTED bool is_signed::call(const Tensor &tensor)
{
    is_nonzero::call(tensor);
    emit_some(3);
    return tensor.fields;
}
} // namespace _ops
} // namespace at

static void operation(int depth)
{
    static const struct {
        uint64_t component;
        const char *name;
    } types[] = {
        {TT_GRAPH, "layer"}, {TT_MATMUL, "fc"}, {TT_ELTWISE, "relu"}, {TT_SOFTMAX, "soft"}};
    const float *const outputs[] = {clean, clean, clean, with_nan, with_inf};
    const auto &type = types[below(4)];
    const int64_t *shape = shapes[below(3)];
    const float *output = outputs[below(5)];
    const bool fails = !below(12);
    tt_span span = TT_BEGIN(type.component, type.name);

    if (!below(6))
        usleep(300);
    emit_some(depth + 1);
    TT_END(&span, tt_input(TT_F32, clean, 2, shape), tt_output(TT_F32, output, 2, shape),
           tt_attr_int("flops", 1000 * shape[0]), tt_status(fails));
}

static void message()
{
    const int level = below(4);

    if (level)
        TT_DEBUGINFO(level, TT_MATMUL, "level %d", level);
    else
        TT_WARN(TT_ELTWISE, "slow path");
}

static void memory()
{
    const char *engine = below(3) ? "cpu" : "gpu:0";
    const int address = 0x1000 * (1 + below(4)), bytes = below(5000);

    if (below(2))
        TT_ALLOC(engine, address, bytes);
    else
        TT_FREE(engine, address);
}

static void launch()
{
    tt_span span = TT_BEGIN_LAUNCH("saxpy");

    launched.push_back(++last_id);
    TT_END(&span, tt_engine("gpu:0"), tt_await(last_id));
}

static void device_time()
{
    const uint64_t duration_ns = 1000 << below(12);

    if (launched.empty())
        return;
    TT_DEVICE_TIME(launched.front(), 0, duration_ns);
    launched.erase(launched.begin());
}

static void steps()
{
    const int32_t id = (last_id += 3) - 2, at[] = {below(9), 1};
    const tt_step produce = {TT_STEP_PRODUCE, id, 0, 0, 1, 0, 2, at, nullptr, nullptr};
    const tt_step access = {below(2), id + 1, id, TT_F32, 1, 0, 2, at, clean, nullptr};
    const tt_step end = {TT_STEP_END_PRODUCE, id + 2, id, 0, 1, 0, 2, at, nullptr, nullptr};

    TT_STEP("f", &produce);
    TT_STEP("f", &access);
    TT_STEP("f", &end);
}

static void machine()
{
    const int var = below(3);

    TT_VAR_LOAD(var, 16, tt_input(TT_F32, clean, 2, shapes[0]));
    TT_VAR_STORE(var, 17, tt_output(TT_F32, clean, 2, shapes[0]), tt_attr_long("value", "[1 2.5]"));
    TT_CALL("sum", 18, 1);
    TT_DUMP("logits", tt_output(TT_F32, clean, 2, shapes[1]));
}

static void create(int depth)
{
    tt_span span = TT_BEGIN_CREATE(TT_MATMUL, "fc");
    tt_span compile = TT_BEGIN_COMPILE("fc.cu");

    TT_END(&compile, tt_attr_long("source", "void fc();"));
    emit_some(depth + 2);
    TT_END(&span, tt_cache(TT_CACHE_MISS));
}

static void batch(int depth)
{
    TT_BATCH_BEGIN();
    emit_some(depth + 1);
    TT_BATCH_END();
}

static void emit_one(int depth)
{
    static void (*const leaves[])() = {message,     memory, memory, launch,
                                       device_time, steps,  machine};
    const int choice = below(16);

    if (choice < 7)
        leaves[choice]();
    else if (choice == 7)
        create(depth);
    else if (choice == 8)
        batch(depth);
    else if (choice < 11 && calls_adapter && depth < 3)
        at::_ops::is_signed::call({});
    else
        operation(depth);
}

static void emit_some(int depth)
{
    for (int count = depth < 4 ? below(5) : 0; count > 0; count--)
        emit_one(depth);
}

static void header(long seed)
{
    generator.seed(seed);
    for (int i = 0; i < 60; i++)
        emit_one(0);
}

static void mixed(long seed)
{
    calls_adapter = true;
    header(seed);
    /* It is never destroyed, which would end it. */
    static const tt_span *open = new tt_span(TT_BEGIN(TT_GRAPH, "stuck"));
    if (TT_ACTIVE(open))
        operation(1);
}

int main()
{
    const request requests[] = {{"header", header}, {"mixed", mixed}, {nullptr, nullptr}};

    return serve(requests);
}
