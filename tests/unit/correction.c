/* Taking the probes' time out of durations, in random trees whose true times are known. */
#include "decode/correction.h"

#include <unit.h>

struct times {
    uint64_t work_ns, probe_ns, corrected_ns;
};

/* Ends a span with up to `levels` of others inside. Its estimate is this share of the truth. */
static struct times run_span(GRand *random, struct event *enclosing, unsigned levels,
                             uint64_t percent)
{
    struct event span = {.enclosing = enclosing};
    struct times times = {g_rand_int_range(random, 1, 1000), g_rand_int_range(random, 0, 1000), 0};
    uint64_t children_ns = 0;

    for (int i = levels ? g_rand_int_range(random, 0, 4) : 0; i > 0; i--) {
        const struct times child = run_span(random, &span, levels - 1, percent);
        times.work_ns += child.work_ns;
        times.probe_ns += child.probe_ns;
        children_ns += child.corrected_ns;
    }
    const uint64_t estimate_ns = times.probe_ns * percent / 100;
    span.duration_ns = times.work_ns + times.probe_ns;
    span.probe_ns = estimate_ns;
    correct_duration(&span);

    assert_int_equal(span.duration_ns + span.probe_ns, times.work_ns + times.probe_ns);
    assert_true(span.duration_ns > children_ns);
    /* No more is left in than it takes for the children to fit. */
    assert_true(span.probe_ns == estimate_ns ||
                (span.probe_ns < estimate_ns && span.duration_ns == children_ns + 1));
    if (percent == 100)
        assert_int_equal(span.duration_ns, times.work_ns);
    times.corrected_ns = span.duration_ns;
    return times;
}

static void run_trees(uint64_t percent)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (int i = 0; i < 200; i++)
        run_span(random, NULL, 5, percent);
}

TEST(exact_estimates_are_taken_out_exactly)
{
    run_trees(100);
}

TEST(wrong_estimates_leave_room_for_the_children)
{
    run_trees(0);
    run_trees(50);
    run_trees(150);
    run_trees(100000);
}

TEST(a_moment_stays_one)
{
    struct event moment = {.probe_ns = 50};

    correct_duration(&moment);
    assert_int_equal(moment.duration_ns, 0);
    assert_int_equal(moment.probe_ns, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exact_estimates_are_taken_out_exactly),
        cmocka_unit_test(wrong_estimates_leave_room_for_the_children),
        cmocka_unit_test(a_moment_stays_one),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
