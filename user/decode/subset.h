/* Without uprobe_multi each site takes a link of its own, so only part of a large library can be
 * probed. This chooses the part. */
#pragma once

#include "decode/runtime.h"

/* Functions with lower numbers are kept first. */
typedef unsigned function_priority(const struct source *source, uint16_t function);

/* If the plan has more sites than this kernel can take, keeps the whole functions that matter most
 * and says so. */
void subset_plan(struct source *source, function_priority *priority);
