#include "analysis/flop_total.h"

#include "event/window.h"
#include "unit.h"

#define KERNEL (TT_MATMUL | TT_GEMM_API)

struct call {
    uint32_t pid, tid;
    uint64_t start_ns, end_ns, components;
    int64_t flops, weight;
};

/* The calls come in the order of their ends, and the last is all zeros. */
static void assert_total(const struct call *calls, uint64_t flops, uint64_t uncounted)
{
    struct flop_total total;

    flop_total_init(&total);
    for (const struct call *call = calls; call->pid; call++) {
        g_autoptr(Event) event = event_new();
        event->kind = TT_KIND_EXEC;
        event->pid = call->pid;
        event->tid = call->tid;
        event->time_ns = call->start_ns;
        event->duration_ns = call->end_ns - call->start_ns;
        event->components = call->components;
        event_add_int(event, "flops", call->flops);
        event_add_int(event, STANDS_FOR_KEY, call->weight);
        flop_total_add(&total, event);
    }
    assert_int_equal(total.flops, flops);
    assert_int_equal(total.uncounted, uncounted);
    flop_total_clear(&total);
}

TEST(an_operation_replaces_those_inside_it)
{
    assert_total((const struct call[]){{1, 1, 0, 10, TT_MATMUL, 1, 1},
                                       {1, 1, 10, 12, TT_MATMUL, 20, 1},
                                       {1, 1, 12, 14, TT_CONVOLUTION, 0, 1},
                                       {1, 1, 10, 20, TT_ATTENTION, 300, 1},
                                       {0}},
                 301, 0);
}

TEST(one_without_flops_keeps_them_or_is_uncounted)
{
    assert_total((const struct call[]){{1, 1, 1, 2, TT_MATMUL, 20, 5},
                                       {1, 1, 0, 3, TT_MATMUL, 0, 5},
                                       {1, 1, 5, 6, TT_CONVOLUTION, 0, 1},
                                       {1, 1, 4, 7, TT_CONVOLUTION, 0, 1},
                                       {1, 1, 8, 9, TT_ELTWISE, 0, 1},
                                       {0}},
                 100, 1);
}

TEST(only_kernels_of_its_process_and_time_are_its_helpers)
{
    assert_total((const struct call[]){{1, 2, 11, 12, KERNEL, 7, 1},
                                       {1, 3, 9, 13, KERNEL, 1, 1},
                                       {2, 4, 11, 14, KERNEL, 10, 1},
                                       {1, 5, 11, 15, TT_MATMUL, 100, 1},
                                       {1, 1, 10, 20, TT_ATTENTION, 1000, 1},
                                       {1, 2, 31, 32, KERNEL, 10000, 1},
                                       {1, 1, 30, 40, KERNEL, 100000, 1},
                                       {0}},
                 111111, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_operation_replaces_those_inside_it),
        cmocka_unit_test(one_without_flops_keeps_them_or_is_uncounted),
        cmocka_unit_test(only_kernels_of_its_process_and_time_are_its_helpers),
    };

    return cmocka_run_group_tests_name("flop_total", tests, NULL, NULL);
}
