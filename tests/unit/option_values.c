#include "cli/component_list.h"
#include "cli/units.h"
#include "cli/verbose_spec.h"

#include <unit.h>

TEST(times_as_people_type_them)
{
    static const struct {
        const char *text;
        uint64_t ns;
    } cases[] = {{"250us", 250000},     {"1.5ms", 1500000}, {" 1.5 MS\r\n", 1500000},
                 {"3\u00b5s", 3000},    {".5s", 500000000}, {"2min", 120000000000},
                 {"1h", 3600000000000}, {"1e3ns", 1000},    {"0", 0},
                 {"0.29ms", 290000}};
    uint64_t ns;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_true(parse_time(cases[i].text, 0, &ns, NULL));
        assert_int_equal(ns, cases[i].ns);
    }
    assert_true(parse_time("2", 1000, &ns, NULL));
    assert_int_equal(ns, 2000);
}

TEST(what_is_not_a_time)
{
    static const char *const cases[] = {"",     "ms",   "5",    "12abc", "-1s",    "1.5.2ms",
                                        "0x1s", "nans", "infs", "1 2s",  "1e99ms", ".s"};
    uint64_t ns;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_false(parse_time(cases[i], 0, &ns, NULL));
}

TEST(sizes_and_counts)
{
    uint64_t number;

    assert_true(parse_size("256k", &number, NULL) && number == 256 << 10);
    assert_true(parse_size("1.5 MiB", &number, NULL) && number == 3 << 19);
    assert_true(parse_size("4096", &number, NULL) && number == 4096);
    assert_false(parse_size("4Q", &number, NULL));
    assert_true(parse_count(" 12\n", 1, 12, &number, NULL) && number == 12);
    assert_false(parse_count("13", 1, 12, &number, NULL));
    assert_false(parse_count("1.0", 1, 12, &number, NULL));
    assert_false(parse_count("18446744073709551616", 0, UINT64_MAX, &number, NULL));
}

static struct tt_filter filter_of(const char *spec)
{
    g_auto(Selection) selection;

    selection_init(&selection);
    verbose_spec_reset(&selection);
    assert_true(verbose_spec_apply(&selection, spec, NULL));
    return selection.filter;
}

TEST(words_apply_from_left_to_right)
{
    const uint64_t error = KIND_BIT(TT_KIND_ERROR), exec = KIND_BIT(TT_KIND_EXEC);

    assert_int_equal(filter_of("profile_exec").kinds, error | exec);
    assert_int_equal(filter_of("1,none").kinds, 0);
    assert_int_equal(filter_of("NONE, Dump-Exec,").kinds, exec);
    assert_int_equal(filter_of("0,profile").kinds, exec | KIND_BIT(TT_KIND_CREATE));
    assert_int_equal(filter_of("-1").kinds, filter_of("all").kinds);
    assert_int_equal(filter_of("2").kinds & ~filter_of("1").kinds,
                     KIND_BIT(TT_KIND_CREATE) | KIND_BIT(TT_KIND_COMPILE));
    assert_int_equal(filter_of("debuginfo=7").debug_level, 7);
    assert_int_equal(filter_of("debuginfo=7,0").debug_level, 0);
}

TEST(a_filter_is_searched_in_component_names)
{
    assert_int_equal(filter_of("filter=conv").matched, TT_CONVOLUTION | TT_DECONVOLUTION);
    assert_int_equal(filter_of("filter=^conv | pool").matched, TT_CONVOLUTION | TT_POOLING);
    assert_int_equal(filter_of("filter=prim").matched, PRIMITIVE_COMPONENTS);
    assert_int_equal(filter_of("filter=conv,filter=").matched, TT_CONVOLUTION | TT_DECONVOLUTION);
    assert_int_equal(filter_of("filter=pool|e\xff\xff\xff\xff\xff\xff\xf7\xff").matched,
                     TT_POOLING);
}

TEST(component_lists)
{
    uint64_t included = 0, excluded = 0;

    assert_true(
        component_list_parse("0X20, layer-norm,16384,- reorder", &included, &excluded, NULL));
    assert_int_equal(included, TT_CONVOLUTION | TT_LAYER_NORMALIZATION | TT_MATMUL);
    assert_int_equal(excluded, TT_REORDER);
    assert_false(component_list_parse("re", &included, &excluded, NULL));
    assert_false(component_list_parse("0", &included, &excluded, NULL));
    assert_false(component_list_parse("-", &included, &excluded, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_as_people_type_them),
        cmocka_unit_test(what_is_not_a_time),
        cmocka_unit_test(sizes_and_counts),
        cmocka_unit_test(words_apply_from_left_to_right),
        cmocka_unit_test(a_filter_is_searched_in_component_names),
        cmocka_unit_test(component_lists),
    };

    return cmocka_run_group_tests_name("option values", tests, NULL, NULL);
}
