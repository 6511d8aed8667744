#include "base/text.h"

#include <unit.h>

#define assert_appends(expected, append, ...) \
    do { \
        g_autoptr(GString) out = g_string_new(NULL); \
        append(out, __VA_ARGS__); \
        assert_string_equal(out->str, expected); \
    } while (0)

TEST(numbers)
{
    assert_appends("0", text_append_unsigned, 0);
    assert_appends("18446744073709551615", text_append_unsigned, UINT64_MAX);
    assert_appends("-9223372036854775808", text_append_signed, INT64_MIN);
    assert_appends("1.932", text_append_ms, 1932000);
    assert_appends("0.000001", text_append_ms, 1);
    assert_appends("20", text_append_ms, 20000000);
    assert_appends("20.000000", text_append_timestamp, 20000000);
    assert_appends("0", text_append_ms, 0);
    assert_appends("18446744073709.551615", text_append_ms, UINT64_MAX);
    assert_appends("", text_append_dims, NULL, 0, 'x');
    assert_appends("-1x0x-9223372036854775808", text_append_dims, (int64_t[]){-1, 0, INT64_MIN}, 3,
                   'x');
}

TEST(numbers_of_every_length)
{
    for (uint64_t power = 1, digits = 1; digits <= 20; digits++, power *= 10) {
        for (uint64_t number = power - 1; number <= power; number++) {
            g_autofree char *expected = g_strdup_printf("%" G_GUINT64_FORMAT, number);
            assert_appends(expected, text_append_unsigned, number);
        }
    }
}

TEST(text_of_every_length)
{
    for (unsigned length = 0; length < 300; length++) {
        g_autofree char *start = g_strnfill(length, 'a'), *text = g_strconcat(start, "\t,", NULL);
        g_autofree char *plain = g_strconcat(start, ",", NULL);
        g_autofree char *quoted = g_strconcat("\"", start, "\\x09,\",", NULL);
        assert_appends(plain, text_append_csv_field, start);
        assert_appends(quoted, text_append_csv_field, text);
    }
}

TEST(escapes)
{
    assert_appends("caf\u00e9 \U0001f600", text_append_escaped, "caf\u00e9 \U0001f600");
    assert_appends("\\x09\\x7f\\xc2\\x9b", text_append_escaped, "\t\x7f\xc2\x9b");
    assert_appends("\\xed\\xa0\\x80\\xc3", text_append_escaped, "\xed\xa0\x80\xc3");
    assert_appends("\"\\\"\\\\\\u000a\\u2028\ufffd\"", text_append_json, "\"\\\n\u2028\xff");
}

static void append_second_field(GString *out, const char *text)
{
    g_string_append_printf(out, "a,%s", text);
    text_finish_csv_field(out, 2);
}

TEST(csv_fields)
{
    assert_appends("a,", append_second_field, "");
    assert_appends("a,b c", append_second_field, "b c");
    assert_appends("a,\"b,\"\"c\"\"\"", append_second_field, "b,\"c\"");
    assert_appends("a,\"'@SUM(1,2)\"", append_second_field, "@SUM(1,2)");
    assert_appends("'=A1,", text_append_csv_field, "=A1");
    assert_appends("'+1,", text_append_csv_field, "+1");
    assert_appends("\"a\"\"\",", text_append_csv_field, "a\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(numbers),
                                       cmocka_unit_test(numbers_of_every_length),
                                       cmocka_unit_test(text_of_every_length),
                                       cmocka_unit_test(escapes), cmocka_unit_test(csv_fields)};

    return cmocka_run_group_tests_name("text", tests, NULL, NULL);
}
