/* Totals for a person at a terminal: they fit the screen, and shares are of wall time. */
#pragma once

#include "output/totals_text.h"

/* What the shares of these rows are parts of: the wall time if that is known, or else their own. */
uint64_t whole_of_shares_ns(const struct totals *totals, const GArray *rows);

/* The lines under top's table. `kinds` are those that were selected. */
void append_top_footer(GString *out, const struct totals *totals, const GArray *rows,
                       uint64_t kinds);

/* The whole summary, for the terminal `fd`. */
void totals_append_fitted(GString *out, const struct totals *totals, uint64_t kinds, int fd);
