/* The stage that joins the submissions of collectives to their completions. */
#include <stage_bench.h>

extern const struct stage_type collectives_stage;

static struct event *half(struct bench *bench, const char *name, int64_t work, uint64_t time_ns)
{
    struct event *event = operation(bench->event, name, time_ns, time_ns);

    event->timed = false;
    event->components = TT_COLLECTIVE;
    event_add_int(event, WORK_KEY, work);
    return event;
}

static void submit(struct bench *bench, const char *name, int64_t work, uint64_t time_ns)
{
    stage_end(bench->stage, half(bench, name, work, time_ns));
}

static void complete(struct bench *bench, int64_t work, uint64_t time_ns, enum event_status status)
{
    struct event *event = half(bench, "", work, time_ns);

    event->kind = KIND_COMPLETION;
    event->tid++;
    event->status = status;
    stage_end(bench->stage, event);
}

TEST(one_ends_at_its_first_completion_and_lies_in_no_span)
{
    g_auto(Bench) bench;

    bench_init(&bench, &collectives_stage);
    half(&bench, "a", 1, 10)->enclosing = operation(bench.span, "backward", 0, 20);
    stage_end(bench.stage, bench.event);
    complete(&bench, 2, 30, STATUS_OK);
    assert_calls(&bench.spy, "");
    complete(&bench, 1, 40, STATUS_FAILED);
    complete(&bench, 1, 50, STATUS_OK);
    assert_json_has(&bench.spy, "\"duration_ns\":30,\"status\":\"failed\"");
    assert_calls(&bench.spy, "a");
}

TEST(one_is_overlapped_if_its_own_thread_submits_another)
{
    g_auto(Bench) bench;

    bench_init(&bench, &collectives_stage);
    submit(&bench, "a", 1, 10);
    submit(&bench, "b", 2, 20);
    half(&bench, "other", 3, 30)->tid++;
    stage_end(bench.stage, bench.event);
    complete(&bench, 2, 40, STATUS_OK);
    assert_json_has(&bench.spy, "{\"overlapped\":0}");
    assert_calls(&bench.spy, "b");
    complete(&bench, 1, 50, STATUS_OK);
    assert_json_has(&bench.spy, "{\"overlapped\":1}");
    assert_calls(&bench.spy, "a");
}

TEST(one_is_unfinished_when_its_address_is_reused_or_its_process_ends)
{
    g_auto(Bench) bench;

    bench_init(&bench, &collectives_stage);
    submit(&bench, "a", 1, 10);
    submit(&bench, "b", 1, 20);
    stage_reset(bench.stage, SPY_PID + 1, 30);
    stage_reset(bench.stage, SPY_PID, 40);
    assert_calls(&bench.spy, "a? reset:8 b? reset:7");
}

TEST(one_outlasts_a_window_only_beside_samples)
{
    for (unsigned sample_hz = 0; sample_hz <= 1; sample_hz++) {
        g_auto(Bench) bench;
        bench_init(&bench, &collectives_stage);
        bench.selection.windowed = true;
        bench.selection.sample_hz = sample_hz;
        submit(&bench, "a", 1, 10);
        stage_reset(bench.stage, 0, 20);
        complete(&bench, 1, 30, STATUS_OK);
        assert_calls(&bench.spy, sample_hz ? "reset:0 a" : "reset:0");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_ends_at_its_first_completion_and_lies_in_no_span),
        cmocka_unit_test(one_is_overlapped_if_its_own_thread_submits_another),
        cmocka_unit_test(one_is_unfinished_when_its_address_is_reused_or_its_process_ends),
        cmocka_unit_test(one_outlasts_a_window_only_beside_samples),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
