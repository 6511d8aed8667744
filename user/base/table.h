/* Aligned text: a table of cells, and amounts written for people. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct table *table_new(void);
void table_free(struct table *table);
typedef struct table Table;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

enum alignment { ALIGN_LEFT, ALIGN_RIGHT };

/* All columns come before any cell. One whose cells are all empty is left out. */
void table_add_column(struct table *table, const char *title, enum alignment alignment);

/* Starts the next cell, row by row. Append its text, which must be escaped, to the result. */
GString *table_add_cell(struct table *table);

/* The titles' line, then one for each row. */
void table_append(struct table *table, GString *out);

/* The columns that valid UTF-8 takes on a terminal. */
size_t text_width(const char *text);

/* Three significant digits and a unit: 950 ns, 1.93 ms, 12.0 s; 512 B, 1.50 MiB. */
void append_duration(GString *out, double ns);
void append_size(GString *out, double bytes);
void append_flop_count(GString *out, double flops);

/* Cuts valid UTF-8 that is longer than this between two characters, and ends it with dots. */
void shorten_text(GString *text, size_t most_bytes);
