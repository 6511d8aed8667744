/* Totals as one JSON object on one line. */
#pragma once

#include "analysis/totals.h"

void totals_append_json(GString *out, const struct totals *totals);

/* The members that say what a row stands for. */
void json_add_row_key(GString *out, const struct row_key *key);
