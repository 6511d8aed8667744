/* Repeats a step of known work: a parent around CHILDREN children, as the header's spans or as
 * functions that are exported like libtorch's operations. A request runs for so many ms, and
 * answers with the number of steps and their mean, median and mean CPU time, in ns by its own
 * clocks. */
#define TT_RUNTIME "paced"
#include <tensortrace.h>

#include "serve.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ctime>
#include <vector>

#define EXPORTED __attribute__((noinline))

constexpr int CHILDREN = 100;
static long turns = 200, wait_ns;

/* A parent's own work, before each child. No load can make it shorter. */
static inline void busy_wait()
{
    using clock = std::chrono::steady_clock;

    if (!wait_ns)
        return;
    for (const auto end = clock::now() + std::chrono::nanoseconds(wait_ns); clock::now() < end;)
        continue;
}

/* A chain of multiplications, which takes as long whatever a trap has done to the caches. */
EXPORTED static void work()
{
    static unsigned long product = 1;

    for (long i = 0; i < turns; i++) {
        product = product * product + 3;
        __asm__ volatile("" : "+r"(product));
    }
}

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
    work();
    return tensor.fields;
}

EXPORTED bool is_signed::call(const Tensor &tensor)
{
    for (int i = 0; i < CHILDREN; i++) {
        busy_wait();
        is_nonzero::call(tensor);
    }
    return tensor.fields;
}
} // namespace _ops
} // namespace at

static const int64_t shape[] = {1};

static void spans()
{
    tt_span parent = TT_BEGIN(TT_GRAPH, "parent");

    for (int i = 0; i < CHILDREN; i++) {
        busy_wait();
        tt_span child = TT_BEGIN(TT_MATMUL, "child");
        work();
        TT_END(&child, tt_input(TT_F32, nullptr, 1, shape), tt_output(TT_F32, nullptr, 1, shape));
    }
    TT_END(&parent);
}

static void batched()
{
    TT_BATCH_BEGIN();
    spans();
    TT_BATCH_END();
}

static void calls()
{
    at::_ops::is_signed::call({});
}

static void mixed()
{
    tt_span parent = TT_BEGIN(TT_GRAPH, "parent");

    for (int i = 0; i < CHILDREN; i++) {
        busy_wait();
        at::_ops::is_nonzero::call({});
    }
    TT_END(&parent);
}

/* Only `culprit` makes a NaN. The others pass it on, in place. */
static void poisoned()
{
    const float clean = 1;
    float value = NAN;
    tt_span parent = TT_BEGIN(TT_GRAPH, "parent");
    tt_span culprit = TT_BEGIN(TT_ELTWISE, "culprit");

    TT_END(&culprit, tt_input(TT_F32, &clean, 1, shape), tt_output(TT_F32, &value, 1, shape));
    for (int i = 0; i < CHILDREN; i++) {
        tt_span child = TT_BEGIN(TT_ELTWISE, "child");
        work();
        TT_END(&child, tt_input(TT_F32, &value, 1, shape), tt_output(TT_F32, &value, 1, shape));
    }
    TT_END(&parent, tt_input(TT_F32, &clean, 1, shape), tt_output(TT_F32, &value, 1, shape));
}

template <void step()> static void repeat(long ms)
{
    using clock = std::chrono::steady_clock;
    const clock::time_point start = clock::now();
    const std::clock_t cpu_start = std::clock();
    std::vector<long> ns;
    clock::time_point now = start;

    do {
        const clock::time_point before = now;
        step();
        now = clock::now();
        ns.push_back((now - before).count());
    } while (now - start < std::chrono::milliseconds(ms));
    const size_t cpu_ns = 1000 * (std::clock() - cpu_start);
    std::sort(ns.begin(), ns.end());
    printf("%zu %zu %ld %zu\n", ns.size(), (now - start).count() / ns.size(), ns[ns.size() / 2],
           cpu_ns / ns.size());
}

/* Whether either kind of probe is in place. */
static void probed(long)
{
    const auto *code = reinterpret_cast<const volatile unsigned char *>(at::_ops::is_nonzero::call);

    printf("%d\n", *code == 0xcc || TT_WANTS(TT_KIND_EXEC, TT_MATMUL));
}

int main()
{
    const request requests[] = {{"spans", repeat<spans>},
                                {"batched", repeat<batched>},
                                {"calls", repeat<calls>},
                                {"mixed", repeat<mixed>},
                                {"poisoned", repeat<poisoned>},
                                {"work", [](long count) { turns = count; }},
                                {"wait", [](long ns) { wait_ns = ns; }},
                                {"probed", probed},
                                {nullptr, nullptr}};

    return serve(requests);
}
