/* The stages that pass a context from one event to another. */
#include <stage_bench.h>

extern const struct stage_type backward_stage, pool_threads_stage;

enum { MAIN = SPY_PID, OTHER, POOL };

static struct event *in_thread(struct event *event, const char *name, uint32_t tid,
                               const char *line)
{
    g_autoptr(Context) context =
        line ? context_new(NULL, (const char *[CONTEXT_KEYS]){[CONTEXT_LINE] = line}) : NULL;

    operation(event, name, 1, 2)->tid = tid;
    event_set_context(event, context);
    return event;
}

static void make_node(struct bench *bench, uint32_t tid, int64_t number, const char *line)
{
    in_thread(bench->event, "", tid, line)->kind = KIND_NEW_NODE;
    event_add_int(bench->event, SEQUENCE_KEY, number);
    stage_end(bench->stage, bench->event);
}

static const char *line_of_node(struct bench *bench, uint32_t tid, int64_t number)
{
    in_thread(bench->span, "MulBackward0", tid, "loop.py:9")->kind = KIND_BACKWARD;
    event_add_int(bench->span, SEQUENCE_KEY, number);
    stage_begin(bench->stage, bench->span);
    assert_string_equal(context_text(bench->span->context, CONTEXT_GRAD_FN), "MulBackward0");
    return context_text(bench->span->context, CONTEXT_LINE);
}

TEST(a_node_gets_the_line_that_made_it)
{
    g_auto(Bench) bench;

    bench_init(&bench, &backward_stage);
    make_node(&bench, MAIN, 5, "main.py:1");
    make_node(&bench, OTHER, 5, "other.py:2");
    assert_calls(&bench.spy, "");
    assert_string_equal(line_of_node(&bench, MAIN, 5), "main.py:1");
    assert_string_equal(line_of_node(&bench, OTHER, 5), "other.py:2");
    assert_string_equal(line_of_node(&bench, POOL, 5), "other.py:2");
    assert_string_equal(line_of_node(&bench, MAIN, 4), "");
    assert_string_equal(line_of_node(&bench, MAIN, -1), "loop.py:9");

    stage_reset(bench.stage, 0, 2);
    assert_string_equal(line_of_node(&bench, MAIN, 5), "");
}

static const char *line_in_pool(struct bench *bench, const char *runtime)
{
    in_thread(bench->event, "sgemm", POOL, NULL)->runtime = runtime;
    stage_begin(bench->stage, bench->event);
    stage_end(bench->stage, bench->event);
    return context_text(bench->event->context, CONTEXT_LINE);
}

TEST(a_kernel_in_a_pool_gets_the_line_of_the_only_operation)
{
    g_autoptr(Event) second = event_new();
    g_auto(Bench) bench;

    bench_init(&bench, &pool_threads_stage);
    assert_string_equal(line_in_pool(&bench, "blas"), "");
    stage_begin(bench.stage, in_thread(bench.span, "attention", MAIN, "main.py:1"));
    assert_string_equal(line_in_pool(&bench, "blas"), "main.py:1");
    assert_string_equal(line_in_pool(&bench, "torch"), "");

    stage_begin(bench.stage, in_thread(second, "attention", OTHER, "other.py:2"));
    assert_string_equal(line_in_pool(&bench, "blas"), "");
    stage_end(bench.stage, bench.span);
    assert_string_equal(line_in_pool(&bench, "onednn"), "other.py:2");

    stage_begin(bench.stage, in_thread(second, "after a lost end", OTHER, "other.py:3"));
    assert_string_equal(line_in_pool(&bench, "blas"), "other.py:3");
    stage_reset(bench.stage, SPY_PID, 2);
    assert_string_equal(line_in_pool(&bench, "blas"), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_gets_the_line_that_made_it),
        cmocka_unit_test(a_kernel_in_a_pool_gets_the_line_of_the_only_operation),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
