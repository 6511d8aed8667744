/* The stage that keeps `live_bytes`. */
#include <stage_bench.h>

extern const struct stage_type live_memory_stage;

static struct event *block_event(struct bench *bench, const char *name, uint64_t time_ns,
                                 int64_t address)
{
    struct event *event = operation(bench->event, name, time_ns, time_ns);

    event->kind = TT_KIND_MEMORY;
    event->components = TT_MEMORY;
    event_add_int(event, ADDRESS_KEY, address);
    return event;
}

static struct event *alloc_at(struct bench *bench, uint64_t time_ns, int64_t address, int64_t bytes)
{
    event_add_int(block_event(bench, "alloc", time_ns, address), BYTES_KEY, bytes);
    return bench->event;
}

static int64_t live_after(struct bench *bench, struct event *event)
{
    stage_end(bench->stage, event);
    return event_int(event, LIVE_BYTES_KEY, -1);
}

TEST(every_call_is_passed_on_in_order)
{
    g_auto(Bench) bench;

    bench_init(&bench, &live_memory_stage);
    stage_begin(bench.stage, operation(bench.span, "step", 10, 30));
    alloc_at(&bench, 20, 0x10, 100)->enclosing = bench.span;
    stage_end(bench.stage, bench.event);
    stage_watermark(bench.stage, 25);
    stage_end(bench.stage, bench.span);
    stage_reset(bench.stage, SPY_PID, 40);
    assert_json_has(&bench.spy, "\"live_bytes\":100");
    assert_calls(&bench.spy, "(step alloc<step @25 step reset:7");
}

TEST(a_free_gets_its_size_and_a_failed_alloc_counts_for_nothing)
{
    g_auto(Bench) bench;

    bench_init(&bench, &live_memory_stage);
    assert_int_equal(live_after(&bench, alloc_at(&bench, 1, 0x10, 100)), 100);
    alloc_at(&bench, 2, 0x20, 5)->status = STATUS_FAILED;
    assert_int_equal(live_after(&bench, bench.event), -1);
    assert_int_equal(live_after(&bench, block_event(&bench, "free", 3, 0x10)), 0);
    assert_int_equal(event_int(bench.event, BYTES_KEY, -1), 100);
}

TEST(a_reset_spares_blocks_from_after_an_exec)
{
    g_auto(Bench) bench;

    bench_init(&bench, &live_memory_stage);
    stage_end(bench.stage, alloc_at(&bench, 20, 0x10, 100));
    stage_reset(bench.stage, SPY_PID, 10);
    assert_int_equal(live_after(&bench, alloc_at(&bench, 30, 0x20, 1)), 101);
}

/* With so few addresses, many frees are of unknown blocks, and many allocs of known ones. */
TEST(the_total_is_the_sum_of_the_blocks_of_its_process_and_engine)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int64_t sizes[2][2][8] = {0};
    g_auto(Bench) bench;

    bench_init(&bench, &live_memory_stage);
    for (uint64_t now_ns = 1; now_ns < 5000; now_ns++) {
        const int process = g_rand_boolean(random), engine = g_rand_boolean(random);
        const int block = g_rand_int_range(random, 0, 8);
        const int64_t bytes = g_rand_boolean(random) ? g_rand_int_range(random, 1, 1000) : 0;
        struct event *event = bytes ? alloc_at(&bench, now_ns, block + 1, bytes)
                                    : block_event(&bench, "free", now_ns, block + 1);
        int64_t sum = 0;

        event->pid += process;
        event->engine = engine ? "gpu:0" : "cpu";
        sizes[process][engine][block] = bytes;
        for (int i = 0; i < 8; i++)
            sum += sizes[process][engine][i];
        assert_int_equal(live_after(&bench, event), sum);
        if (now_ns % 500 == 0) {
            stage_reset(bench.stage, 0, now_ns);
            memset(sizes, 0, sizeof sizes);
        } else if (now_ns % 100 == 0) {
            stage_reset(bench.stage, event->pid, now_ns);
            memset(sizes[process], 0, sizeof sizes[process]);
        }
    }
}

TEST(showing_allocs_needs_frees_however_short)
{
    g_auto(Selection) probed;

    selection_init(&probed);
    probed.filter.kinds = KIND_BIT(TT_KIND_MEMORY);
    probed.filter.min_ns = 1000;
    g_ptr_array_add(probed.globs, g_strdup("copy"));
    live_memory_stage.add_needs(&probed);
    assert_false(selection_has_name(&probed, "free"));
    g_ptr_array_add(probed.globs, g_strdup("all*"));
    live_memory_stage.add_needs(&probed);
    assert_true(selection_has_name(&probed, "free"));
    assert_int_equal(probed.filter.min_ns, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_call_is_passed_on_in_order),
        cmocka_unit_test(a_free_gets_its_size_and_a_failed_alloc_counts_for_nothing),
        cmocka_unit_test(a_reset_spares_blocks_from_after_an_exec),
        cmocka_unit_test(the_total_is_the_sum_of_the_blocks_of_its_process_and_engine),
        cmocka_unit_test(showing_allocs_needs_frees_however_short),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
