/* The timeline keeps the stages' contract, whatever reaches it. */
#include "decode/timeline.h"

#include <spy.h>

#define HEADER_STACK 0x1000
#define ADAPTER(level) (&(struct place){SPY_PID, SPY_PID, ADAPTER_STACK, level})
#define HEADER(level) (&(struct place){SPY_PID, SPY_PID, HEADER_STACK, level})

static struct spy spy;
static struct selection selection;
static struct timeline *timeline;

static int start(G_GNUC_UNUSED void **state)
{
    spy = spy_new();
    selection_init(&selection);
    timeline = timeline_new(&spy.stage, &selection);
    return 0;
}

static int finish(G_GNUC_UNUSED void **state)
{
    timeline_free(timeline);
    selection_clear(&selection);
    spy_clear(&spy);
    return 0;
}

static void open_as(enum span_end span_end, const struct place *place, const char *name,
                    uint64_t start_ns)
{
    as_operation(timeline_open(timeline, place, 1, span_end, start_ns), name);
    timeline_announce(timeline, place);
}

static void open_span(const struct place *place, const char *name, uint64_t start_ns)
{
    open_as(SPAN_END_EXPECTED, place, name, start_ns);
}

static void close_span(const struct place *place, uint64_t end_ns)
{
    uint64_t token;
    struct event *span = timeline_find(timeline, place, &token);

    span->duration_ns = end_ns - span->time_ns;
    timeline_close(timeline, place, true);
}

static void moment(const struct place *place, const char *name, uint64_t time_ns)
{
    timeline_emit(timeline, as_operation(timeline_draft(timeline, place, time_ns), name),
                  place->stack);
}

TEST(two_stacks_interleave_by_start_time)
{
    open_span(HEADER(0), "a", 10);
    open_span(ADAPTER(0), "b", 20);
    open_span(HEADER(1), "c", 30);
    moment(ADAPTER(1), "m", 35);
    close_span(HEADER(1), 40);
    close_span(ADAPTER(0), 50);
    close_span(HEADER(0), 60);
    assert_calls(&spy, "(a (b (c m<c c<b b<a a");
}

TEST(a_span_that_is_heard_of_late_takes_its_place)
{
    open_span(ADAPTER(0), "inner", 20);
    open_span(HEADER(0), "outer", 10);
    close_span(ADAPTER(0), 30);
    close_span(HEADER(0), 40);
    assert_calls(&spy, "(inner (outer inner<outer outer");
}

TEST(a_glimpsed_span_encloses_only_its_own_stack)
{
    open_as(SPAN_END_UNCERTAIN, HEADER(0), "a", 10);
    moment(HEADER(1), "own", 20);
    moment(ADAPTER(0), "other", 30);
    assert_calls(&spy, "(a own<a other");
}

TEST(a_lost_end_is_counted_here_only_for_an_adapter)
{
    open_span(ADAPTER(0), "a", 10);
    open_span(ADAPTER(1), "b", 20);
    open_span(ADAPTER(1), "c", 30);
    close_span(ADAPTER(0), 40);
    assert_calls(&spy, "(a (b lost (c lost a");
    open_span(HEADER(0), "a", 50);
    open_span(HEADER(1), "b", 60);
    close_span(HEADER(0), 70);
    assert_calls(&spy, "(a (b a");
}

TEST(the_headers_spans_are_unfinished_only_on_request)
{
    for (int asked = 0; asked <= 1; asked++) {
        selection.unfinished = asked;
        open_span(HEADER(0), "a", 10);
        open_span(ADAPTER(0), "b", 20);
        timeline_end_thread(timeline, SPY_PID, SPY_PID, 50);
        assert_json_has(&spy, "\"duration_ns\":30");
        assert_calls(&spy, asked ? "(a (b b?<a a?" : "(a (b b?<a");
    }
}

TEST(a_span_whose_end_may_be_among_the_lost_is_not_unfinished)
{
    selection.unfinished = true;
    open_span(HEADER(0), "before", 10);
    timeline_report_loss(timeline, SPY_PID, 20, 3);
    open_span(HEADER(1), "after", 30);
    timeline_end_thread(timeline, SPY_PID, SPY_PID, 40);
    assert_calls(&spy, "(before lost (after after?<before");
}

TEST(a_process_ends_alone_and_spares_what_began_after_its_exec)
{
    const struct place other = {8, 8, ADAPTER_STACK, 0};

    open_span(ADAPTER(0), "old", 10);
    open_span(&other, "other", 20);
    open_span(HEADER(0), "new", 40);
    timeline_end_thread(timeline, SPY_PID, other.tid, 25);
    timeline_end_process(timeline, SPY_PID, 30);
    close_span(HEADER(0), 50);
    timeline_end_process(timeline, 0, 60);
    assert_calls(&spy, "(old (other (new reset:7 old? new reset:0 other?");
}

static void step(uint32_t tid, const char *name, uint64_t time_ns, struct tt_step what)
{
    const struct place place = {SPY_PID, tid, HEADER_STACK, 0};

    timeline_emit_step(timeline, as_operation(timeline_draft(timeline, &place, time_ns), name),
                       HEADER_STACK, &what);
}

TEST(steps_nest_by_their_ids_across_threads)
{
    open_span(HEADER(0), "run", 10);
    step(SPY_PID, "f", 20, (struct tt_step){TT_STEP_PRODUCE, 1, .parent = 0});
    step(9, "store", 30, (struct tt_step){TT_STEP_STORE, 2, .parent = 1});
    step(SPY_PID, "end", 40, (struct tt_step){TT_STEP_END_PRODUCE, 3, .parent = 1});
    step(9, "stray", 50, (struct tt_step){TT_STEP_STORE, 4, .parent = 1});
    close_span(HEADER(0), 60);
    assert_calls(&spy, "(run f<run store<f end<f stray run");
}

TEST(a_window_shows_what_ends_after_its_lead_in)
{
    const struct window window = {20, 100, 150, 170, 200, .weight = 4};

    open_span(ADAPTER(0), "cut", 10);
    timeline_pause(timeline, 20);
    timeline_resume(timeline, SPY_PID, &window);
    assert_calls(&spy, "(cut reset:0 gap");
    open_span(ADAPTER(0), "parent", 110);
    open_span(ADAPTER(1), "hidden", 120);
    close_span(ADAPTER(1), 127);
    moment(ADAPTER(1), "sampled", 160);
    assert_json_has(&spy, "\"stands_for\":4");
    assert_calls(&spy, "(parent (hidden sampled<parent");
    close_span(ADAPTER(0), 180);
    moment(ADAPTER(0), "late", 210);
    assert_json_has(&spy, "{\"lead_in_ns\":7}");
    assert_calls(&spy, "parent");
}

TEST(what_probes_took_during_a_span_is_taken_out)
{
    timeline_set_spent(timeline, 1000);
    open_span(ADAPTER(0), "a", 100);
    timeline_set_spent(timeline, 1030);
    close_span(ADAPTER(0), 200);
    assert_json_has(&spy, "\"duration_ns\":70,\"probe_ns\":30");
}

#define MAX_NESTING 8

struct model_thread {
    struct place open[MAX_NESTING];
    unsigned depth;
};

static struct place next_place(const struct model_thread *thread, uint32_t tid, uint64_t stack)
{
    struct place place = {SPY_PID + tid % 2, tid, stack, 0};

    for (unsigned i = 0; i < thread->depth; i++)
        place.level += thread->open[i].stack == stack;
    return place;
}

TEST(random_threads_give_every_event_once_and_in_order)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct model_thread threads[4] = {0};
    unsigned events = 0;

    selection.unfinished = true;
    for (uint64_t now_ns = 1; now_ns < 20000; now_ns++) {
        const int choice = g_rand_int_range(random, 0, 100), index = g_rand_int_range(random, 0, 4);
        struct model_thread *thread = &threads[index];
        const struct place place = next_place(
            thread, 100 + index, (uint64_t)HEADER_STACK * g_rand_int_range(random, 0, 3));
        if (choice == 0) {
            timeline_end_process(timeline, place.pid, now_ns);
            thread->depth = threads[index ^ 2].depth = 0;
        } else if (choice == 1) {
            timeline_end_thread(timeline, place.pid, place.tid, now_ns);
            thread->depth = 0;
        } else if (choice < 10) {
            timeline_watermark(timeline, now_ns);
        } else if (choice < 50 && thread->depth < MAX_NESTING) {
            open_span(&place, "span", now_ns);
            thread->open[thread->depth++] = place;
            events++;
        } else if (choice < 85 && thread->depth) {
            close_span(&thread->open[--thread->depth], now_ns);
        } else {
            moment(&place, "moment", now_ns);
            events++;
        }
    }
    timeline_end_process(timeline, 0, 20000);
    assert_int_equal(g_hash_table_size(spy.ended), events);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(two_stacks_interleave_by_start_time, start, finish),
        cmocka_unit_test_setup_teardown(a_span_that_is_heard_of_late_takes_its_place, start,
                                        finish),
        cmocka_unit_test_setup_teardown(a_glimpsed_span_encloses_only_its_own_stack, start, finish),
        cmocka_unit_test_setup_teardown(a_lost_end_is_counted_here_only_for_an_adapter, start,
                                        finish),
        cmocka_unit_test_setup_teardown(the_headers_spans_are_unfinished_only_on_request, start,
                                        finish),
        cmocka_unit_test_setup_teardown(a_span_whose_end_may_be_among_the_lost_is_not_unfinished,
                                        start, finish),
        cmocka_unit_test_setup_teardown(a_process_ends_alone_and_spares_what_began_after_its_exec,
                                        start, finish),
        cmocka_unit_test_setup_teardown(steps_nest_by_their_ids_across_threads, start, finish),
        cmocka_unit_test_setup_teardown(a_window_shows_what_ends_after_its_lead_in, start, finish),
        cmocka_unit_test_setup_teardown(what_probes_took_during_a_span_is_taken_out, start, finish),
        cmocka_unit_test_setup_teardown(random_threads_give_every_event_once_and_in_order, start,
                                        finish),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
