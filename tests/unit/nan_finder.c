/* The stage of --find. */
#include <stage_bench.h>

extern const struct stage_type nan_finder_stage;

static void add_scanned(struct event *event, enum tensor_role role, enum sought has)
{
    struct tensor *tensor = event_add_tensor(event, role, "f32");
    const uint64_t address = 0x1000 * event->id + 0x100 * (uint64_t)role;

    tensor->rank = 2;
    tensor->shape[0] = 2;
    tensor->shape[1] = 3;
    tensor->scan = (struct scan){.nans = {has == FIND_NAN, 5},
                                 .infinities = {has == FIND_INF, 1},
                                 .start = address,
                                 .end = address + 6 * sizeof(float),
                                 .state = SCAN_DONE,
                                 .dense = true};
}

static struct event *scanned(struct event *event, const char *name, uint64_t start_ns,
                             enum sought input, enum sought output)
{
    operation(event, name, start_ns, start_ns + 1);
    add_scanned(event, TENSOR_IN, input);
    add_scanned(event, TENSOR_OUT, output);
    return event;
}

TEST(only_the_innermost_source_is_found_and_before_its_own_event)
{
    g_auto(Bench) bench;

    bench_init(&bench, &nan_finder_stage);
    stage_end(bench.stage, scanned(bench.event, "clean", 1, FIND_NOTHING, FIND_NOTHING));
    stage_begin(bench.stage, scanned(bench.span, "layer", 10, FIND_NOTHING, FIND_NAN));
    scanned(bench.event, "log", 20, FIND_NOTHING, FIND_NAN)->enclosing = bench.span;
    stage_end(bench.stage, bench.event);
    stage_watermark(bench.stage, 25);
    scanned(bench.event, "add", 30, FIND_NAN, FIND_NAN)->enclosing = bench.span;
    stage_end(bench.stage, bench.event);
    bench.span->duration_ns = 30;
    stage_end(bench.stage, bench.span);
    stage_reset(bench.stage, SPY_PID, 50);
    assert_json_has(&bench.spy, "\"first\":[1,2],\"within\":\"layer\",\"after\":\"clean\"");
    assert_calls(&bench.spy, "clean (layer found:log<layer log<layer @25 add<layer layer reset:7");
}

TEST(an_infinity_that_becomes_a_nan_is_found_twice)
{
    g_auto(Bench) bench;

    bench_init(&bench, &nan_finder_stage);
    stage_end(bench.stage, scanned(bench.event, "exp", 10, FIND_NOTHING, FIND_INF));
    assert_json_has(&bench.spy, "\"found\":\"inf\"");
    assert_calls(&bench.spy, "found:exp exp");
    stage_end(bench.stage, scanned(bench.event, "sub", 20, FIND_INF, FIND_NAN));
    assert_json_has(&bench.spy, "\"found\":\"nan\"");
    assert_calls(&bench.spy, "found:sub sub");
}

TEST(views_failures_and_unselected_operations_are_not_blamed)
{
    g_auto(Bench) bench;

    bench_init(&bench, &nan_finder_stage);
    bench.selection.filter.excluded = TT_SOFTMAX;
    scanned(bench.event, "view", 10, FIND_NOTHING, FIND_NAN)->components = TT_VIEW;
    stage_end(bench.stage, bench.event);
    scanned(bench.event, "failed", 20, FIND_NOTHING, FIND_NAN)->status = STATUS_FAILED;
    stage_end(bench.stage, bench.event);
    scanned(bench.event, "softmax", 30, FIND_NOTHING, FIND_NAN)->components = TT_SOFTMAX;
    stage_end(bench.stage, bench.event);
    assert_calls(&bench.spy, "view failed softmax");
}

TEST(after_a_pause_an_overwritten_input_may_have_been_bad)
{
    g_auto(Bench) bench;

    bench_init(&bench, &nan_finder_stage);
    scanned(bench.event, "log_", 10, FIND_NAN, FIND_NAN)->tensors[0].overwritten = true;
    stage_end(bench.stage, bench.event);
    stage_reset(bench.stage, 0, 20);
    scanned(bench.event, "add_", 30, FIND_NAN, FIND_NAN)->tensors[0].overwritten = true;
    stage_end(bench.stage, bench.event);
    assert_calls(&bench.spy, "found:log_ log_ reset:0 add_");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_innermost_source_is_found_and_before_its_own_event),
        cmocka_unit_test(an_infinity_that_becomes_a_nan_is_found_twice),
        cmocka_unit_test(views_failures_and_unselected_operations_are_not_blamed),
        cmocka_unit_test(after_a_pause_an_overwritten_input_may_have_been_bad),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
