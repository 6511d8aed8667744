#include "base/text.h"

#include "base/clock.h"

#include <stdbool.h>

#define NUMBER_BYTES 22 /* the longest, with its sign or point, and a separator */
#define RUN_BYTES 64    /* of text that is copied after one check for room */

/* Unicode's wide copies of ASCII, from `!` to `~`. */
#define FULL_WIDTH_FIRST 0xff01
#define FULL_WIDTH_LAST 0xff5e

static const char digit_pairs[] = "00010203040506070809101112131415161718192021222324"
                                  "25262728293031323334353637383940414243444546474849"
                                  "50515253545556575859606162636465666768697071727374"
                                  "75767778798081828384858687888990919293949596979899";

static inline char *put_digits(char *at, uint64_t number, int count)
{
    char *next = at + count;

    for (; next - at >= 2; number /= 100)
        memcpy(next -= 2, digit_pairs + number % 100 * 2, 2);
    if (next != at)
        *at = (char)('0' + number);
    return at + count;
}

static inline char *put_unsigned(char *at, uint64_t number)
{
    int count = 1;

    for (uint64_t limit = 10; number >= limit && count < 20; limit *= 10)
        count++;
    return put_digits(at, number, count);
}

static inline char *put_signed(char *at, int64_t number)
{
    if (number < 0)
        *at++ = '-';
    return put_unsigned(at, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

static inline char *put_ms(char *at, uint64_t ns)
{
    at = put_unsigned(at, ns / NS_PER_MS);
    *at++ = '.';
    return put_digits(at, ns % NS_PER_MS, 6);
}

void text_append_unsigned(GString *out, uint64_t number)
{
    text_written(out, put_unsigned(text_room(out, NUMBER_BYTES), number));
}

void text_append_signed(GString *out, int64_t number)
{
    text_written(out, put_signed(text_room(out, NUMBER_BYTES), number));
}

void text_append_ms(GString *out, uint64_t ns)
{
    char *end = put_ms(text_room(out, NUMBER_BYTES), ns);

    while (end[-1] == '0')
        end--;
    text_written(out, end - (end[-1] == '.'));
}

void text_append_timestamp(GString *out, uint64_t ns)
{
    text_written(out, put_ms(text_room(out, NUMBER_BYTES), ns));
}

void text_append_dims(GString *out, const int64_t *dims, int count, char separator)
{
    if (count <= 0)
        return;
    char *at = text_room(out, (size_t)count * NUMBER_BYTES);
    for (int i = 0; i < count; i++) {
        at = put_signed(at, dims[i]);
        *at++ = separator;
    }
    text_written(out, at - 1);
}

/* Format characters count too, since they can reverse the direction of a line. */
static bool is_control(gunichar character)
{
    const GUnicodeType type = g_unichar_type(character);

    return type == G_UNICODE_CONTROL || type == G_UNICODE_LINE_SEPARATOR ||
           type == G_UNICODE_PARAGRAPH_SEPARATOR ||
           (type == G_UNICODE_FORMAT && character <= 0xffff);
}

/* Copies a run of the bytes from `lowest` to the tilde, and gives the rest of the text. For JSON,
 * the run also stops at a quote or backslash. */
static inline const char *append_run(GString *out, const char *text, char lowest, bool for_json)
{
    char *at = text_room(out, RUN_BYTES);

    for (const char *end = at + RUN_BYTES; *text >= lowest && *text <= '~' && at != end; text++) {
        if (for_json && (*text == '"' || *text == '\\'))
            break;
        *at++ = *text;
    }
    text_written(out, at);
    return text;
}

void text_append_escaped(GString *out, const char *text)
{
    while (*(text = append_run(out, text, ' ', false))) {
        const gunichar character = g_utf8_get_char_validated(text, -1);
        if (g_unichar_validate(character) && !is_control(character)) {
            g_string_append_unichar(out, character);
            text = g_utf8_next_char(text);
        } else {
            g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
        }
    }
}

static void append_json_escaped(GString *out, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);

    for (text = valid; *(text = append_run(out, text, ' ', true)); text = g_utf8_next_char(text)) {
        const gunichar character = g_utf8_get_char(text);
        if (character == '"' || character == '\\')
            g_string_append_c(out, '\\');
        if (is_control(character))
            g_string_append_printf(out, "\\u%04x", character);
        else
            g_string_append_unichar(out, character);
    }
}

void text_append_json(GString *out, const char *text)
{
    g_string_append_c(out, '"');
    text = append_run(out, text, ' ', true);
    if (*text)
        append_json_escaped(out, text);
    g_string_append_c(out, '"');
}

/* Some spreadsheets trim spaces first, and some take the full-width signs for the plain ones. */
static bool starts_formula(const char *text)
{
    gunichar first = (unsigned char)*text;

    if (first == ' ' || first > '~')
        while (g_unichar_isspace(first = g_utf8_get_char_validated(text, -1)))
            text = g_utf8_next_char(text);
    if (first >= FULL_WIDTH_FIRST && first <= FULL_WIDTH_LAST)
        first += '!' - FULL_WIDTH_FIRST;
    return first == '=' || first == '+' || first == '-' || first == '@';
}

void text_finish_csv_field(GString *out, size_t start)
{
    if (start == out->len)
        return;
    if (starts_formula(out->str + start))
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

void text_append_csv_field(GString *out, const char *text)
{
    const size_t start = out->len;
    const char *rest = append_run(out, text, ',' + 1, false); /* the double quote is lower still */

    if (*rest || (*text && *text < 'A')) { /* only then can it need quotes or start a formula */
        text_append_escaped(out, rest);
        text_finish_csv_field(out, start);
    }
    text_append(out, ",");
}
