#include "context/line_table.h"

#define NO_LINE 0

/* Python 3.9: pairs of a step in bytes and a step in lines, which applies from there on. */
static int64_t find_in_steps(const struct line_table *table, int32_t offset)
{
    int64_t line = table->first_line, start = 0;

    for (size_t at = 0; at + 1 < table->size && (start += table->bytes[at]) <= offset; at += 2)
        line += (int8_t)table->bytes[at + 1];
    return line;
}

/* Python 3.10: pairs of a range's length in bytes and its step in lines. */
static int64_t find_in_ranges(const struct line_table *table, int32_t offset)
{
    int64_t line = table->first_line, end = 0;

    for (size_t at = 0; at + 1 < table->size; at += 2) {
        const int8_t step = (int8_t)table->bytes[at + 1];
        line += step == INT8_MIN ? 0 : step;
        if ((end += table->bytes[at]) > offset)
            return step == INT8_MIN ? NO_LINE : line;
    }
    return NO_LINE;
}

/* Six bits to a byte, the lowest first; the number's own lowest bit is its sign. */
static int64_t signed_number_at(const struct line_table *table, size_t at)
{
    int64_t bits = 0;

    for (unsigned shift = 0; at < table->size && shift < 32; at++, shift += 6) {
        bits |= (int64_t)(table->bytes[at] & 63) << shift;
        if (!(table->bytes[at] & 64))
            break;
    }
    return bits & 1 ? -(bits >> 1) : bits >> 1;
}

/* The forms of an entry. Those below the first stay on the same line. */
enum { FORM_STEP_0 = 10, FORM_STEP_2 = 12, FORM_NO_LOCATION = 15 };

/* From Python 3.11: entries whose first byte alone has its top bit set. That byte has the entry's
 * form, and how many two-byte units of code it covers. The rest is mostly columns. */
static int64_t find_in_locations(const struct line_table *table, int32_t offset)
{
    int64_t line = table->first_line, end = 0;

    for (size_t at = 0; at < table->size; at++) {
        const unsigned head = table->bytes[at], form = head >> 3 & 15;
        if (!(head & 128))
            continue;
        if (form >= FORM_STEP_0 && form != FORM_NO_LOCATION)
            line += form <= FORM_STEP_2 ? form - FORM_STEP_0 : signed_number_at(table, at + 1);
        if ((end += INT64_C(2) * ((head & 7) + 1)) > offset)
            return form == FORM_NO_LOCATION ? NO_LINE : line;
    }
    return NO_LINE;
}

uint32_t line_table_find(const struct line_table *table, int32_t offset)
{
    const int64_t line = offset < 0           ? table->first_line
                         : table->minor == 9  ? find_in_steps(table, offset)
                         : table->minor == 10 ? find_in_ranges(table, offset)
                                              : find_in_locations(table, offset);

    return line > 0 && line <= INT32_MAX ? line : NO_LINE;
}
