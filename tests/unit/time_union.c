/* The length of a union of stretches of time. */
#include "analysis/time_union.h"

#include <spy.h>

TEST(stretches_in_any_order_count_once)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    bool filled[5000] = {0};
    uint64_t length = 0;
    struct time_union set;

    time_union_init(&set);
    for (int i = 0; i < 400; i++) {
        const int start = g_rand_int_range(random, 0, 4900);
        const int end = start + g_rand_int_range(random, 0, i % 10 ? 10 : 100);
        for (int each = start; each < end; each++) {
            length += !filled[each];
            filled[each] = true;
        }
        time_union_add(&set, start, end);
        assert_int_equal(time_union_length_ns(&set), length);
    }
    time_union_clear(&set);
}

TEST(a_long_stretch_covers_any_number_of_short_ones_in_bounded_memory)
{
    struct time_union set;

    time_union_init(&set);
    for (uint64_t start = 0; start < 10000000; start += 100)
        time_union_add(&set, start, start + 10);
    assert_in_range(set.pieces->len, 1, 1024);
    assert_int_equal(time_union_length_ns(&set), 1000000);

    time_union_add(&set, 5000000, 10000000);
    assert_in_range(time_union_length_ns(&set), 5499900, 5500100);
    assert_int_equal(time_union_extent_ns(&set), 10000000);
    time_union_clear(&set);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stretches_in_any_order_count_once),
        cmocka_unit_test(a_long_stretch_covers_any_number_of_short_ones_in_bounded_memory),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
