/* An adapter's records wait for the batches of a bridge, and are put among them by time. */
#include "decode/merger.h"

#include "probes/probes.h"

#include <spy.h>

#define OTHER_TID 9

static struct spy spy;
static struct selection selection;
static struct timeline *timeline;
static struct merger *merger;

/* The bridge relieves `adapter`. `inner` is another runtime's, called by the bridge's spans. */
static struct source bridge = {.id = 1}, adapter = {.id = 2}, inner = {.id = 3};

/* Each record is a moment, and its payload the name. */
static void handle(G_GNUC_UNUSED void *context, G_GNUC_UNUSED struct source *source,
                   const struct envelope *envelope)
{
    const struct place place = {envelope->pid, envelope->tid, ADAPTER_STACK, 0};
    struct event *event = timeline_draft(timeline, &place, envelope->time_ns);

    timeline_emit(timeline, as_operation(event, (const char *)(envelope + 1)), ADAPTER_STACK);
}

static int start(G_GNUC_UNUSED void **state)
{
    spy = spy_new();
    selection_init(&selection);
    timeline = timeline_new(&spy.stage, &selection);
    merger = merger_new(timeline, handle, NULL);
    return 0;
}

static int finish(G_GNUC_UNUSED void **state)
{
    merger_free(merger);
    timeline_free(timeline);
    selection_clear(&selection);
    spy_clear(&spy);
    return 0;
}

static void add_record(struct source *source, uint32_t pid, uint32_t tid, const char *name,
                       uint64_t time_ns)
{
    struct {
        struct envelope envelope;
        char name[16];
    } record = {
        .envelope = {.time_ns = time_ns, .pid = pid, .tid = tid, .size = sizeof record.name}};

    g_strlcpy(record.name, name, sizeof record.name);
    merger_add(merger, source, &record.envelope);
}

static struct unsent add_packet(uint8_t kind, const char *name, uint64_t start_ns,
                                uint64_t duration_ns)
{
    struct {
        struct envelope envelope;
        struct tt_wire_record head;
        char texts[16];
    } packet = {
        {.packet.address = 0x1000, .pid = SPY_PID, .tid = SPY_PID, .function = PACKET_SWEPT},
        {.kind = kind, .components = TT_MATMUL, .start_ns = start_ns, .duration_ns = duration_ns},
        "rt"};

    packet.envelope.size = packet.head.size = sizeof packet.head + sizeof packet.texts;
    g_strlcpy(packet.texts + sizeof "rt", name, sizeof packet.texts - sizeof "rt");
    return merger_add(merger, &bridge, &packet.envelope);
}

static void add_batch(const char *name, uint64_t start_ns, uint64_t end_ns)
{
    add_packet(TT_KIND_EXEC, name, start_ns, end_ns - start_ns);
}

static struct unsent sweep(uint64_t time_ns)
{
    return add_packet(TT_WIRE_SWEPT, "", time_ns, 0);
}

TEST(records_wait_for_their_threads_batch)
{
    merger_follow(merger, SPY_PID, &bridge, NULL, 1);
    add_record(&inner, SPY_PID, SPY_PID, "before", 10);
    add_record(&inner, SPY_PID, OTHER_TID, "elsewhere", 25);
    add_record(&inner, SPY_PID, SPY_PID, "inside", 30);
    add_record(&inner, SPY_PID, SPY_PID, "after", 50);
    add_record(&inner, 8, 8, "unbridged", 55);
    assert_calls(&spy, "unbridged");
    add_batch("op", 20, 40);
    assert_calls(&spy, "before (op inside<op op");
    sweep(45);
    assert_calls(&spy, "elsewhere");
    sweep(60);
    assert_calls(&spy, "after");
}

TEST(the_first_sweep_hands_over_from_the_adapter)
{
    merger_follow(merger, SPY_PID, &bridge, &adapter, 1);
    add_record(&adapter, SPY_PID, SPY_PID, "early", 10);
    add_record(&adapter, SPY_PID, SPY_PID, "twin", 35);
    assert_null(sweep(20).bridge);
    add_record(&adapter, SPY_PID, SPY_PID, "twin", 38);
    add_batch("late", 30, 40);
    sweep(50);
    assert_calls(&spy, "early (late late");
}

TEST(an_operation_that_runs_through_the_handover_is_a_gap)
{
    const struct place place = {SPY_PID, SPY_PID, ADAPTER_STACK, 0};

    merger_follow(merger, SPY_PID, &bridge, &adapter, 1);
    as_operation(timeline_open(timeline, &place, adapter.id, SPAN_END_EXPECTED, 15), "running");
    const struct unsent cut = sweep(20);
    assert_ptr_equal(cut.bridge, &bridge);
    assert_int_equal(cut.since_ns, 15);
    timeline_end_process(timeline, SPY_PID, 30);
    assert_calls(&spy, "reset:7");
}

TEST(a_batch_before_the_handover_is_a_gap)
{
    merger_follow(merger, SPY_PID, &bridge, &adapter, 5);
    add_batch("unseen", 10, 15);
    const struct unsent cut = sweep(20);
    assert_ptr_equal(cut.bridge, &bridge);
    assert_int_equal(cut.since_ns, 5);
    assert_calls(&spy, "");
}

TEST(a_process_that_ends_without_a_last_sweep_may_have_kept_events)
{
    merger_follow(merger, SPY_PID, &bridge, NULL, 1);
    sweep(20);
    add_record(&inner, SPY_PID, SPY_PID, "waiting", 30);
    assert_null(merger_end_process(merger, 8).bridge);
    assert_calls(&spy, "");
    const struct unsent cut = merger_end_process(merger, SPY_PID);
    assert_ptr_equal(cut.bridge, &bridge);
    assert_int_equal(cut.since_ns, 20);
    assert_calls(&spy, "waiting");

    merger_follow(merger, SPY_PID, &bridge, NULL, 40);
    sweep(UINT64_MAX);
    assert_null(merger_end_process(merger, 0).bridge);
}

TEST(no_record_waits_on_a_source_that_is_forgotten)
{
    merger_follow(merger, SPY_PID, &bridge, NULL, 1);
    add_record(&inner, SPY_PID, SPY_PID, "first", 10);
    merger_forget(merger, &adapter);
    assert_calls(&spy, "");
    merger_forget(merger, &inner);
    add_record(&adapter, SPY_PID, SPY_PID, "second", 20);
    assert_calls(&spy, "first");
    merger_forget(merger, &bridge);
    add_record(&adapter, SPY_PID, SPY_PID, "third", 30);
    assert_calls(&spy, "second third");
}

TEST(without_a_sweep_the_oldest_records_stop_waiting)
{
    const unsigned count = 100000;

    merger_follow(merger, SPY_PID, &bridge, NULL, 1);
    for (unsigned i = 0; i < count; i++)
        add_record(&inner, SPY_PID, SPY_PID, i ? "r" : "oldest", 10 + i);
    assert_in_range(g_hash_table_size(spy.ended), 1, count - 1);
    assert_true(g_str_has_prefix(spy.log->str, " oldest r"));
    merger_end_process(merger, SPY_PID);
    assert_int_equal(g_hash_table_size(spy.ended), count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(records_wait_for_their_threads_batch, start, finish),
        cmocka_unit_test_setup_teardown(the_first_sweep_hands_over_from_the_adapter, start, finish),
        cmocka_unit_test_setup_teardown(an_operation_that_runs_through_the_handover_is_a_gap, start,
                                        finish),
        cmocka_unit_test_setup_teardown(a_batch_before_the_handover_is_a_gap, start, finish),
        cmocka_unit_test_setup_teardown(
            a_process_that_ends_without_a_last_sweep_may_have_kept_events, start, finish),
        cmocka_unit_test_setup_teardown(no_record_waits_on_a_source_that_is_forgotten, start,
                                        finish),
        cmocka_unit_test_setup_teardown(without_a_sweep_the_oldest_records_stop_waiting, start,
                                        finish),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
