/* Where each site takes a link of its own, a large library cannot be probed whole. */
#pragma once

#include "decode/runtime.h"

/* The functions of a plan with the lowest ranks matter most. */
typedef unsigned function_priority(const struct source *source, uint16_t function);

/* If the plan has more sites than this kernel can take, keeps the whole functions that matter most
 * and says so. */
void subset_plan(struct source *source, function_priority *rank);
