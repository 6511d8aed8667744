/* An operation's time less that of its children. */
#include "analysis/self_time.h"

#include <spy.h>

static uint64_t take(struct self_times *times, uint64_t id, uint64_t duration_ns)
{
    return self_times_take(times, &(struct event){.id = id, .duration_ns = duration_ns});
}

TEST(children_are_taken_from_their_own_parent_once)
{
    struct self_times *times = self_times_new();

    self_times_add_child(times, 1, 10);
    self_times_add_child(times, 2, 500);
    self_times_add_child(times, 1, 20);
    assert_int_equal(take(times, 3, 100), 100);
    assert_int_equal(take(times, 1, 100), 70);
    assert_int_equal(take(times, 1, 100), 100);
    assert_int_equal(take(times, 2, 100), 0);
    self_times_free(times);
}

TEST(children_that_a_lead_in_hid_are_taken_too)
{
    struct self_times *times = self_times_new();
    g_autoptr(Event) parent = operation(event_new(), "parent", 0, 100);

    event_add_int(parent, LEAD_IN_KEY, 30);
    self_times_add_child(times, parent->id, 10);
    assert_int_equal(self_times_take(times, parent), 60);
    self_times_free(times);
}

TEST(parents_that_never_end_are_forgotten_but_a_busy_one_is_kept)
{
    struct self_times *times = self_times_new();

    for (uint64_t id = 2; id < 200002; id++) {
        self_times_add_child(times, id, 10);
        if (id % 10000 == 0)
            self_times_add_child(times, 1, 1);
    }
    assert_int_equal(take(times, 1, 100), 80);
    assert_int_equal(take(times, 2, 100), 100);
    assert_int_equal(take(times, 190000, 100), 90);
    self_times_free(times);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(children_are_taken_from_their_own_parent_once),
        cmocka_unit_test(children_that_a_lead_in_hid_are_taken_too),
        cmocka_unit_test(parents_that_never_end_are_forgotten_but_a_busy_one_is_kept),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
