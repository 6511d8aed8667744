/* A totals's rows as CSV, with the keys of JSON for a heading. */
#pragma once

#include "analysis/totals.h"

void totals_append_csv(GString *out, const struct totals *totals);
