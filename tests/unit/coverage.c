#include "session/coverage.h"

#include "base/clock.h"

#include "unit.h"

#define MS(count) ((count)*NS_PER_MS)

/* The linker's two notices of a load. */
static struct coverage loaded(void)
{
    struct coverage coverage = {0};

    coverage_note_change(&coverage, MS(10));
    coverage_note_change(&coverage, MS(11));
    return coverage;
}

static uint64_t unload(struct coverage *coverage, uint64_t time_ns)
{
    coverage_note_change(coverage, time_ns);
    return coverage_note_unload(coverage, time_ns + 1);
}

TEST(code_that_was_examined_in_time_leaves_no_gap)
{
    struct coverage coverage = loaded();

    coverage_note_scan(&coverage, MS(12));
    assert_int_equal(unload(&coverage, MS(20)), 0);
    assert_int_equal(unload(&coverage, MS(21)), 0);
    assert_int_equal(coverage_note_end(&coverage, MS(22)), 0);
}

TEST(code_that_was_never_examined_leaves_a_gap_from_its_first_change)
{
    struct coverage unloading = loaded(), ending = loaded();

    assert_int_equal(unload(&unloading, MS(20)), MS(10));
    assert_int_equal(coverage_note_end(&unloading, MS(30)), MS(20) + 1);
    assert_int_equal(coverage_note_end(&ending, MS(20)), MS(10));
}

TEST(a_scan_that_came_after_the_end_does_not_count)
{
    struct coverage unloading = loaded(), ending = loaded();

    coverage_note_scan(&unloading, MS(25));
    coverage_note_scan(&ending, MS(25));
    assert_int_equal(unload(&unloading, MS(20)), MS(10));
    assert_int_equal(coverage_note_end(&ending, MS(20)), MS(10));
}

TEST(a_scan_covers_only_the_changes_before_it)
{
    struct coverage coverage = loaded();

    coverage_note_scan(&coverage, MS(12));
    coverage_note_change(&coverage, MS(15));
    assert_int_equal(unload(&coverage, MS(20)), MS(15));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_that_was_examined_in_time_leaves_no_gap),
        cmocka_unit_test(code_that_was_never_examined_leaves_a_gap_from_its_first_change),
        cmocka_unit_test(a_scan_that_came_after_the_end_does_not_count),
        cmocka_unit_test(a_scan_covers_only_the_changes_before_it)};

    return cmocka_run_group_tests_name("coverage", tests, NULL, NULL);
}
