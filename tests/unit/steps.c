/* The steps stage, and the groups that its steps are counted in. */
#include "analysis/step_groups.h"
#include "base/clock.h"
#include "decode/runtime.h"

#include <stage_bench.h>

extern const struct stage_type steps_stage;

#define OPTIMIZER "Optimizer.step#SGD.step"
#define LOOP_LINE 100

/* A bench whose log has only the steps, each as name:start-end. */
struct job {
    struct bench bench;
    struct stage log;
    GString *steps;
    uint64_t now_ns;
    uint32_t tid;
};

static void log_step(struct stage *stage, struct event *event)
{
    const struct job *job = (void *)((char *)stage - offsetof(struct job, log));

    if (event->kind == KIND_STEP)
        g_string_append_printf(job->steps, " %s:%lu-%lu", event->name, event->time_ns,
                               event_end_ns(event));
    stage_end(stage->next, event);
}

static void job_init(struct job *job, const char *name)
{
    struct bench *bench = &job->bench;

    *job = (struct job){
        .log = {&bench->spy.stage, .end = log_step}, .steps = g_string_new(NULL), .tid = SPY_PID};
    bench_init(bench, &steps_stage);
    bench->stage->free(bench->stage);
    bench->selection.step = name;
    bench->stage = steps_stage.new_stage(&bench->delivery);
    bench->stage->next = &job->log;
}

static void job_clear(struct job *job)
{
    bench_clear(&job->bench);
    g_string_free(job->steps, true);
}

typedef struct job Job;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

#define assert_steps(job, expected) \
    do { \
        assert_string_equal((job)->steps->str + ((job)->steps->len > 0), expected); \
        g_string_truncate((job)->steps, 0); \
    } while (0)

static void push_frame(GArray *stack, const char *file, const char *function, unsigned line)
{
    const struct stack_frame frame = {g_ref_string_new(file), g_ref_string_new(function), line};

    g_array_prepend_vals(stack, &frame, 1);
}

/* "Net@3/fc@7" is line 7 of the layer Net.fc, called at line 3 of Net. "" is in no layer. */
static struct context *context_at(const char *place, const char *phase, unsigned loop_line)
{
    const struct python_package *package = runtimes_python_package();
    g_auto(GStrv) layers = g_strsplit(place, "/", 0);
    g_autoptr(GArray) stack = stack_new();
    g_autoptr(GString) module = g_string_new(NULL);
    g_autofree char *line = g_strdup_printf("loop.py:%u", loop_line);

    push_frame(stack, "loop.py", "main", loop_line);
    for (char **layer = layers; *layer; layer++) {
        const char *at = strchr(*layer, '@');
        g_string_append_printf(module, "%s%.*s", module->len ? "." : "", (int)(at - *layer),
                               *layer);
        push_frame(stack, package->layer_file, package->layer_calls[0], 1);
        push_frame(stack, "net.py", "forward", g_ascii_strtoull(at + 1, NULL, 10));
    }
    return context_new(stack, (const char *[CONTEXT_KEYS]){line, module->str, phase});
}

/* Each event takes one nanosecond. */
static struct event *next_event(struct job *job, const char *name)
{
    struct event *event = operation(job->bench.event, name, job->now_ns, job->now_ns + 1);

    event->tid = job->tid;
    job->now_ns++;
    return event;
}

static void pass(struct job *job, struct event *event)
{
    stage_end(job->bench.stage, event);
}

static struct event *placed(struct event *event, const char *place, const char *phase,
                            unsigned loop_line)
{
    g_autoptr(Context) context = context_at(place, phase, loop_line);

    event_set_context(event, context);
    return event;
}

/* One operation at each of the places, which are separated by spaces. "-" is in no layer. */
static void run_from(struct job *job, unsigned loop_line, const char *places)
{
    g_auto(GStrv) each = g_strsplit(places, " ", 0);

    for (char **place = each; *place; place++)
        pass(job, placed(next_event(job, "op"), **place == '-' ? "" : *place, NULL, loop_line));
}

static void run(struct job *job, unsigned times, const char *places)
{
    while (times--)
        run_from(job, LOOP_LINE, places);
}

static void optimize(struct job *job, const char *name, unsigned loop_line)
{
    struct event *range = placed(next_event(job, name), "", PHASE_OPTIMIZER, loop_line);

    range->kind = KIND_RANGE;
    pass(job, range);
}

static void hole(struct job *job, uint8_t kind)
{
    struct event *event = next_event(job, "");

    event->kind = kind;
    pass(job, event);
}

static void finish(struct job *job)
{
    stage_reset(job->bench.stage, 0, job->now_ns);
}

TEST(a_turn_ends_with_the_optimizer_and_silences_calls)
{
    g_auto(Job) job;

    job_init(&job, NULL);
    for (int i = 0; i < 3; i++) {
        run(&job, 1, "- Net@1 Net@2 -");
        optimize(&job, OPTIMIZER, LOOP_LINE);
    }
    assert_steps(&job, "Net:1-3 Net:6-8 " OPTIMIZER ":5-10 " OPTIMIZER ":10-15");
    assert_json_has(&job.bench.spy, "\"marked_by\":\"optimizer\",\"extent\":\"turn\"");
}

TEST(two_optimizers_make_one_turn)
{
    g_auto(Job) job;

    job_init(&job, NULL);
    optimize(&job, "Optimizer.step#Once", 1);
    for (int i = 0; i < 4; i++) {
        optimize(&job, "Optimizer.step#A", 2);
        optimize(&job, "Optimizer.step#A", 3);
    }
    assert_steps(&job, "Optimizer.step#A:4-6 Optimizer.step#A:6-8");
}

TEST(without_ranges_a_turn_begins_with_the_optimizers_phase)
{
    g_auto(Job) job;

    job_init(&job, NULL);
    for (int i = 0; i < 3; i++) {
        pass(&job, placed(next_event(&job, "add_"), "", PHASE_OPTIMIZER, 5));
        pass(&job, placed(next_event(&job, "add_"), "", PHASE_OPTIMIZER, 5));
        run(&job, 1, "-");
    }
    assert_steps(&job, "optimizer:3-6");
}

TEST(a_named_span_begins_a_turn_and_nothing_else_does)
{
    g_auto(Job) job;

    job_init(&job, "batch*");
    for (int i = 0; i < 3; i++) {
        stage_begin(job.bench.stage,
                    operation(job.bench.span, "Batch", job.now_ns, job.now_ns + 1));
        struct event *inner = next_event(&job, "batch_inner");
        inner->enclosing = job.bench.span;
        pass(&job, inner);
        pass(&job, job.bench.span);
        optimize(&job, OPTIMIZER, LOOP_LINE);
    }
    assert_steps(&job, "Batch:0-2 Batch:2-4");
}

TEST(no_turn_crosses_a_gap_a_loss_or_a_pause)
{
    static const uint8_t holes[] = {KIND_GAP, KIND_LOST, 0};

    for (unsigned i = 0; i < G_N_ELEMENTS(holes); i++) {
        g_auto(Job) job;
        job_init(&job, NULL);
        optimize(&job, OPTIMIZER, LOOP_LINE);
        if (holes[i])
            hole(&job, holes[i]);
        else
            stage_reset(job.bench.stage, 0, job.now_ns++);
        optimize(&job, OPTIMIZER, LOOP_LINE);
        optimize(&job, OPTIMIZER, LOOP_LINE);
        assert_steps(&job, OPTIMIZER ":3-4");
    }
}

TEST(a_step_leaves_out_the_probes_and_keeps_its_weight)
{
    g_auto(Job) job;

    job_init(&job, "op");
    for (job.now_ns = 0; job.now_ns < 200; job.now_ns += 99) {
        struct event *event = next_event(&job, "op");
        event->probe_ns = 30;
        event_add_int(event, STANDS_FOR_KEY, 7);
        pass(&job, event);
    }
    assert_json_has(&job.bench.spy, "\"duration_ns\":70,\"probe_ns\":30");
    assert_json_has(&job.bench.spy, "\"extent\":\"turn\",\"stands_for\":7");
}

#define BLOCKS "Net@1/h.2@4 Net@1/h.2@5 Net@1/h.10@4 Net@1/h.10@5"

TEST(a_call_that_was_joined_midway_is_dropped)
{
    g_auto(Job) job;

    job_init(&job, NULL);
    run(&job, 1, "Net@1/h.10@4 Net@1/h.10@5 Net@2/head@9");
    run(&job, 2, BLOCKS " Net@2/head@9");
    run(&job, 1, BLOCKS);
    finish(&job);
    assert_steps(&job, "Net:3-8 Net:8-13");
}

TEST(calls_are_found_in_every_kind_of_model)
{
    static const char *const models[] = {
        BLOCKS,
        "Net@1/0@50 Net@1/1@20 Net@1/2@90 Net@1/3@20", /* a sequence of layers */
        "Net@1/encoder@7 Net@1/encoder@8 Net@1/decoder@2 Net@1/decoder@3", /* on one line */
        "Net@1/in@5 Net@2/cell@6 Net@3/norm@7 Net@2/cell@6",               /* a loop */
        "Net@1/twin@1/0@5 Net@1/twin@1/1@5 Net@2/twin@1/0@5 Net@2/twin@1/1@5",
        "Net@1/h.1@4 Net@2/h.0@4 Net@3 Net@3",
    };

    for (unsigned i = 0; i < G_N_ELEMENTS(models); i++) {
        g_auto(Job) job;
        job_init(&job, NULL);
        run(&job, 3, models[i]);
        finish(&job);
        assert_steps(&job, "Net:0-4 Net:4-8 Net:8-12");
    }
}

TEST(a_model_may_have_one_operation)
{
    g_auto(Job) job;

    job_init(&job, NULL);
    run(&job, 3, "Linear@1");
    finish(&job);
    assert_steps(&job, "Linear:0-1 Linear:1-2 Linear:2-3");
}

TEST(a_call_from_another_line_may_begin_otherwise)
{
    g_auto(Job) job;

    job_init(&job, NULL);
    run(&job, 1, "-");
    run_from(&job, 50, "Net@1/vision@1 Net@2/text@1 Net@3");
    run(&job, 2, "Net@2/text@1 Net@3");
    finish(&job);
    assert_steps(&job, "Net:1-4 Net:4-6 Net:6-8");
}

TEST(an_operation_that_ran_once_is_given_up)
{
    g_auto(Job) job;

    job_init(&job, NULL);
    run(&job, 1, "Net@1");
    run(&job, 256, "Net@2 Net@3");
    assert_steps(&job, "");
    run(&job, 2, "Net@2 Net@3");
    assert_steps(&job, "Net:513-515");
}

TEST(where_order_is_unknown_a_call_begins_after_the_pause)
{
    g_auto(Job) job;

    job_init(&job, NULL);
    run(&job, 1, "Net@1/decoder@2");
    for (uint64_t second = 1; second <= 7; second++) {
        g_string_truncate(job.steps, 0);
        job.now_ns = second * NS_PER_SECOND;
        run(&job, 1, "Net@1/encoder@7 Net@1/decoder@2");
    }
    assert_steps(&job, "Net:6000000000-6000000002");
}

TEST(a_quiet_thread_gives_its_last_call)
{
    g_auto(Job) job;

    job_init(&job, NULL);
    run(&job, 2, BLOCKS);
    stage_watermark(job.bench.stage, job.now_ns);
    assert_steps(&job, "Net:0-4");
    stage_watermark(job.bench.stage, NS_PER_SECOND);
    assert_steps(&job, "Net:4-8");
}

TEST(each_call_may_have_a_thread_of_its_own)
{
    g_auto(Job) job;

    job_init(&job, NULL);
    for (job.tid = 1; job.tid <= 3; job.tid++) {
        job.now_ns = job.tid * NS_PER_SECOND;
        run(&job, 1, BLOCKS);
        stage_watermark(job.bench.stage, job.now_ns + NS_PER_SECOND / 2);
    }
    assert_non_null(strstr(job.steps->str, "Net:2000000000-2000000004"));
    assert_non_null(strstr(job.steps->str, "Net:3000000000-3000000004"));
}

TEST(no_call_crosses_a_loss)
{
    g_auto(Job) job;

    job_init(&job, NULL);
    run(&job, 1, BLOCKS " Net@1/h.2@4");
    hole(&job, KIND_LOST);
    run(&job, 1, "Net@1/h.10@5 " BLOCKS);
    finish(&job);
    assert_steps(&job, "Net:0-4 Net:7-11");
}

static void add_input(struct event *event, int64_t length)
{
    struct tensor *tensor = event_add_tensor(event, TENSOR_IN, "f32");

    tensor->rank = 1;
    tensor->shape[0] = length;
}

static void run_graph(struct job *job, int64_t tokens, int64_t cached)
{
    struct event *graph = operation(job->bench.span, "graph", job->now_ns, job->now_ns + 2);
    struct event *part = next_event(job, "part");

    graph->components = part->components = TT_GRAPH;
    stage_begin(job->bench.stage, graph);
    part->enclosing = graph;
    pass(job, part);
    struct event *node = next_event(job, "node");
    node->enclosing = graph;
    add_input(node, tokens);
    add_input(node, cached);
    pass(job, node);
    pass(job, graph);
}

TEST(an_outermost_graph_is_a_step_and_its_parts_never_are)
{
    g_auto(Job) job;

    job_init(&job, NULL);
    run_graph(&job, 5, 5);
    assert_calls(&job.bench.spy, "(graph part<graph node<graph step:graph graph");
    struct event *part = next_event(&job, "part");
    part->components = TT_GRAPH;
    pass(&job, part);
    assert_steps(&job, "graph:0-2");
}

struct counter {
    struct stage stage;
    struct step_groups *groups;
};

static void count_step(struct stage *stage, struct event *event)
{
    if (event->kind == KIND_STEP)
        step_groups_add(((struct counter *)stage)->groups, event);
    stage_end(stage->next, event);
}

TEST(a_growing_cache_does_not_part_steps)
{
    g_autoptr(StepGroups) groups = step_groups_new();
    g_auto(Job) job;

    job_init(&job, NULL);
    struct counter counter = {{&job.bench.spy.stage, .end = count_step}, groups};
    job.log.next = &counter.stage;
    run_graph(&job, 5, 5);
    for (int cached = 6; cached < 16; cached++)
        run_graph(&job, 1, cached);
    g_autoptr(GArray) list = step_groups_list(groups);
    assert_int_equal(list->len, 3);
    assert_string_equal(step_group_at(list, 0)->shapes, "in:f32:1 in:f32:-1");
    assert_int_equal(step_group_at(list, 0)->count, 9);
}

static void add_step(struct step_groups *groups, uint32_t pid, enum step_mark mark, int64_t length,
                     uint64_t ns)
{
    g_autoptr(Event) step = operation(event_new(), step_mark_names[mark], 0, ns);

    step->pid = pid;
    add_input(step, length);
    event_add_text(step, MARKED_BY_KEY, step_mark_names[mark]);
    step_groups_add(groups, step);
}

TEST(a_stronger_mark_drops_only_the_steps_of_its_process)
{
    g_autoptr(StepGroups) groups = step_groups_new();

    add_step(groups, 1, MARK_MODULE, 8, 500);
    add_step(groups, 2, MARK_MODULE, 8, 3);
    add_step(groups, 1, MARK_OPTIMIZER, 8, 10);
    add_step(groups, 1, MARK_MODULE, 8, 500);
    add_step(groups, 3, MARK_OPTIMIZER, 8, 10);
    add_step(groups, 3, MARK_OPTIMIZER, 8, 1000);
    g_autoptr(GArray) list = step_groups_list(groups);
    const struct step_group *turns = step_group_at(list, 0), *calls = step_group_at(list, 1);
    assert_int_equal(list->len, 2);
    assert_true(turns->is_turn && turns->count == 3 && turns->mean_ns == 340);
    assert_true(turns->p50_ns == 10 && turns->p99_ns == 1000 && turns->max_ns == 1000);
    assert_true(!calls->is_turn && calls->count == 1 && calls->total_ns == 3);
}

TEST(groups_are_bounded_and_lose_no_step)
{
    g_autoptr(StepGroups) groups = step_groups_new();
    uint64_t count = 0;

    for (int i = 0; i < 5000; i++)
        add_step(groups, i % 300 + 1, MARK_GRAPH, i, 10);
    g_autoptr(GArray) list = step_groups_list(groups);
    assert_int_equal(list->len, MAX_STEP_GROUPS + 1);
    for (unsigned i = 0; i < list->len; i++)
        count += step_group_at(list, i)->count;
    assert_int_equal(count, 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_turn_ends_with_the_optimizer_and_silences_calls),
        cmocka_unit_test(two_optimizers_make_one_turn),
        cmocka_unit_test(without_ranges_a_turn_begins_with_the_optimizers_phase),
        cmocka_unit_test(a_named_span_begins_a_turn_and_nothing_else_does),
        cmocka_unit_test(no_turn_crosses_a_gap_a_loss_or_a_pause),
        cmocka_unit_test(a_step_leaves_out_the_probes_and_keeps_its_weight),
        cmocka_unit_test(a_call_that_was_joined_midway_is_dropped),
        cmocka_unit_test(calls_are_found_in_every_kind_of_model),
        cmocka_unit_test(a_model_may_have_one_operation),
        cmocka_unit_test(a_call_from_another_line_may_begin_otherwise),
        cmocka_unit_test(an_operation_that_ran_once_is_given_up),
        cmocka_unit_test(where_order_is_unknown_a_call_begins_after_the_pause),
        cmocka_unit_test(a_quiet_thread_gives_its_last_call),
        cmocka_unit_test(each_call_may_have_a_thread_of_its_own),
        cmocka_unit_test(no_call_crosses_a_loss),
        cmocka_unit_test(an_outermost_graph_is_a_step_and_its_parts_never_are),
        cmocka_unit_test(a_growing_cache_does_not_part_steps),
        cmocka_unit_test(a_stronger_mark_drops_only_the_steps_of_its_process),
        cmocka_unit_test(groups_are_bounded_and_lose_no_step),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
