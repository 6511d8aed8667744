#include "base/table.h"

#include <math.h>
#include <string.h>

/* Columns grow no wider than this. A longer cell shifts the rest of its own row only. */
#define WIDEST 48

struct column {
    char *title;
    enum alignment alignment;
    size_t width; /* 0 while its cells are empty */
};

struct table {
    GArray *columns;
    GString *cells; /* each preceded by a NUL */
    unsigned cell_count;
};

struct table *table_new(void)
{
    struct table *table = g_new(struct table, 1);

    *table = (struct table){.columns = g_array_new(false, false, sizeof(struct column)),
                            .cells = g_string_new(NULL)};
    return table;
}

static struct column *column_of(const struct table *table, unsigned cell)
{
    return &g_array_index(table->columns, struct column, cell % table->columns->len);
}

void table_free(struct table *table)
{
    for (unsigned i = 0; i < table->columns->len; i++)
        g_free(column_of(table, i)->title);
    g_array_unref(table->columns);
    g_string_free(table->cells, true);
    g_free(table);
}

void table_add_column(struct table *table, const char *title, enum alignment alignment)
{
    const struct column column = {.title = g_strdup(title), .alignment = alignment};

    g_array_append_val(table->columns, column);
}

GString *table_add_cell(struct table *table)
{
    table->cell_count++;
    return g_string_append_c(table->cells, 0);
}

size_t text_width(const char *text)
{
    size_t width = 0;

    for (; *text; text = g_utf8_next_char(text))
        width += g_unichar_iszerowidth(g_utf8_get_char(text))
                     ? 0
                     : 1 + g_unichar_iswide(g_utf8_get_char(text));
    return width;
}

static void append_cell(const struct table *table, unsigned cell, const char *text, GString *out)
{
    const struct column *column = column_of(table, cell);
    const int padding = (int)(column->width - MIN(column->width, text_width(text)));

    if (column->width && column->alignment == ALIGN_RIGHT)
        g_string_append_printf(out, "%*s%s  ", padding, "", text);
    else if (column->width)
        g_string_append_printf(out, "%s%*s  ", text, padding, "");
    if ((cell + 1) % table->columns->len)
        return;
    while (out->len && out->str[out->len - 1] == ' ')
        g_string_truncate(out, out->len - 1);
    g_string_append_c(out, '\n');
}

static const char *next_cell(const char *cell)
{
    return cell + strlen(cell) + 1;
}

void table_append(struct table *table, GString *out)
{
    const char *text = table->cells->str;

    if (!table->cell_count)
        return;
    for (unsigned cell = 0; cell < table->cell_count; cell++) {
        struct column *column = column_of(table, cell);
        text = next_cell(text);
        const size_t width = *text ? MAX(text_width(text), text_width(column->title)) : 0;
        column->width = MAX(column->width, MIN(width, WIDEST));
    }
    for (unsigned cell = 0; cell < table->columns->len; cell++)
        append_cell(table, cell, column_of(table, cell)->title, out);
    text = table->cells->str;
    for (unsigned cell = 0; cell < table->cell_count; cell++)
        append_cell(table, cell, text = next_cell(text), out);
}

static void append_scaled(GString *out, double amount, double factor, const char *const *units)
{
    const char *const *unit = units;

    for (; fabs(amount) >= 999.5 && unit[1]; unit++)
        amount /= factor;
    const int decimals = unit == units || fabs(amount) >= 99.95 ? 0 : fabs(amount) >= 9.995 ? 1 : 2;
    g_string_append_printf(out, "%.*f %s", decimals, amount, *unit);
}

void append_duration(GString *out, double ns)
{
    append_scaled(out, ns, 1000, (const char *const[]){"ns", "us", "ms", "s", NULL});
}

void append_size(GString *out, double bytes)
{
    append_scaled(out, bytes, 1024, (const char *const[]){"B", "KiB", "MiB", "GiB", "TiB", NULL});
}

void append_flop_count(GString *out, double flops)
{
    append_scaled(out, flops, 1000,
                  (const char *const[]){"FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP", "PFLOP", NULL});
}

void shorten_text(GString *text, size_t most_bytes)
{
    if (text->len <= most_bytes)
        return;
    g_string_truncate(text, g_utf8_find_prev_char(text->str, text->str + most_bytes) - text->str);
    g_string_append(text, "...");
}
