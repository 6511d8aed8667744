/* The rows of a summary as CSV, with the JSON keys as the heading. */
#pragma once

#include "analysis/totals.h"

void totals_append_csv(GString *out, const struct totals *totals);
