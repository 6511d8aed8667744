/* Appending numbers and untrusted text to a line. Numbers avoid printf, which would be most of the
 * cost of a line. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

/* Returns room for up to `size` more bytes. Pass the end of what was written to text_written(). */
static inline char *text_room(GString *out, size_t size)
{
    const size_t length = out->len;

    if (G_UNLIKELY(length + size >= out->allocated_len))
        g_string_truncate(g_string_set_size(out, length + size), length);
    return out->str + length;
}

static inline void text_written(GString *out, char *end)
{
    out->len = end - out->str;
    *end = 0;
}

/* An inline g_string_append(), which needs no function call for a literal. */
static inline void text_append(GString *out, const char *text)
{
    const size_t length = strlen(text);

    text_written(out, mempcpy(text_room(out, length), text, length));
}

void text_append_unsigned(GString *out, uint64_t number);
void text_append_signed(GString *out, int64_t number);

/* Nanoseconds as milliseconds, exactly: 1932000 is 1.932. */
void text_append_ms(GString *out, uint64_t ns);

/* The same with all six decimals. */
void text_append_timestamp(GString *out, uint64_t ns);

/* 2x3x4, or with another separator. */
void text_append_dims(GString *out, const int64_t *dims, int count, char separator);

/* Text that cannot move the cursor or start a line: control characters and bytes that are not
 * UTF-8 become \xNN. */
void text_append_escaped(GString *out, const char *text);

/* A quoted JSON string. Bytes that are not UTF-8 become U+FFFD. */
void text_append_json(GString *out, const char *text);

/* Makes what was appended from `start` on into one CSV field that no spreadsheet evaluates. */
void text_finish_csv_field(GString *out, size_t start);

/* Escaped text as one such field, and a comma. */
void text_append_csv_field(GString *out, const char *text);
