#include "base/cache.h"

#include <unit.h>

TEST(the_least_recently_used_goes_first)
{
    struct cache *cache = cache_new(3, g_free);

    cache_put(cache, 1, g_strdup("one"), 1);
    cache_put(cache, 2, g_strdup("two"), 1);
    cache_put(cache, 3, g_strdup("three"), 1);
    assert_string_equal(cache_find(cache, 1), "one");
    cache_put(cache, 4, g_strdup("four"), 2);
    assert_null(cache_find(cache, 2));
    assert_null(cache_find(cache, 3));
    assert_string_equal(cache_find(cache, 1), "one");
    cache_free(cache);
}

TEST(a_replaced_value_gives_back_its_cost)
{
    struct cache *cache = cache_new(3, g_free);

    cache_put(cache, 1, g_strdup("one"), 1);
    cache_put(cache, 2, g_strdup("old"), 2);
    cache_put(cache, 2, g_strdup("new"), 2);
    assert_string_equal(cache_find(cache, 1), "one");
    assert_string_equal(cache_find(cache, 2), "new");
    cache_free(cache);
}

TEST(the_newest_stays_even_if_it_is_over_the_budget)
{
    struct cache *cache = cache_new(3, g_free);

    cache_put(cache, 1, g_strdup("large"), 4);
    assert_string_equal(cache_find(cache, 1), "large");
    cache_free(cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_least_recently_used_goes_first),
        cmocka_unit_test(a_replaced_value_gives_back_its_cost),
        cmocka_unit_test(the_newest_stays_even_if_it_is_over_the_budget),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
