/* What `diff` prints. */
#pragma once

#include "analysis/comparison.h"

void comparison_append_text(GString *out, const struct comparison *comparison);
void comparison_append_json(GString *out, const struct comparison *comparison);
