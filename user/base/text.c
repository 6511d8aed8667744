#include "base/text.h"

#include "base/clock.h"

#include <stdbool.h>
#include <string.h>

static void append_digits(GString *out, uint64_t number, int at_least)
{
    char digits[20];
    int count = 0;

    for (; number || count < at_least; number /= 10)
        digits[count++] = (char)('0' + number % 10);
    while (count)
        g_string_append_c(out, digits[--count]);
}

void text_append_unsigned(GString *out, uint64_t number)
{
    append_digits(out, number, 1);
}

void text_append_signed(GString *out, int64_t number)
{
    if (number < 0)
        g_string_append_c(out, '-');
    append_digits(out, number < 0 ? -(uint64_t)number : (uint64_t)number, 1);
}

void text_append_ms(GString *out, uint64_t ns)
{
    uint64_t fraction = ns % NS_PER_MS;
    int decimals = 6;

    append_digits(out, ns / NS_PER_MS, 1);
    if (!fraction)
        return;
    for (; fraction % 10 == 0; fraction /= 10)
        decimals--;
    g_string_append_c(out, '.');
    append_digits(out, fraction, decimals);
}

void text_append_timestamp(GString *out, uint64_t ns)
{
    append_digits(out, ns / NS_PER_MS, 1);
    g_string_append_c(out, '.');
    append_digits(out, ns % NS_PER_MS, 6);
}

void text_append_dims(GString *out, const int64_t *dims, int count, char separator)
{
    for (int i = 0; i < count; i++) {
        if (i)
            g_string_append_c(out, separator);
        text_append_signed(out, dims[i]);
    }
}

/* Format characters count too, since they can reverse the direction of a line. */
static bool is_control(gunichar character)
{
    const GUnicodeType type = g_unichar_type(character);

    return type == G_UNICODE_CONTROL || type == G_UNICODE_LINE_SEPARATOR ||
           type == G_UNICODE_PARAGRAPH_SEPARATOR ||
           (type == G_UNICODE_FORMAT && character <= 0xffff);
}

static bool is_plain(char byte)
{
    return byte >= ' ' && byte <= '~';
}

void text_append_escaped(GString *out, const char *text)
{
    while (*text) {
        if (is_plain(*text)) {
            g_string_append_c(out, *text++);
            continue;
        }
        const gunichar character = g_utf8_get_char_validated(text, -1);
        if (g_unichar_validate(character) && !is_control(character)) {
            g_string_append_unichar(out, character);
            text = g_utf8_next_char(text);
        } else {
            g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
        }
    }
}

void text_append_json(GString *out, const char *text)
{
    g_autofree char *repaired = g_str_is_ascii(text) ? NULL : g_utf8_make_valid(text, -1);

    g_string_append_c(out, '"');
    for (text = repaired ? repaired : text; *text; text = g_utf8_next_char(text)) {
        if (*text == '"' || *text == '\\')
            g_string_append_c(out, '\\');
        if (is_plain(*text))
            g_string_append_c(out, *text);
        else if (is_control(g_utf8_get_char(text)))
            g_string_append_printf(out, "\\u%04x", g_utf8_get_char(text));
        else
            g_string_append_unichar(out, g_utf8_get_char(text));
    }
    g_string_append_c(out, '"');
}

void text_finish_csv_field(GString *out, size_t start)
{
    const char first = out->str[start];

    if (first == '=' || first == '+' || first == '-' || first == '@')
        g_string_insert_c(out, (gssize)start, '\'');
    if (!strpbrk(out->str + start, ",\""))
        return;

    g_autofree char *field = g_strdup(out->str + start);
    g_string_truncate(out, start);
    g_string_append_c(out, '"');
    for (const char *next = field; *next; next++) {
        if (*next == '"')
            g_string_append_c(out, '"');
        g_string_append_c(out, *next);
    }
    g_string_append_c(out, '"');
}
