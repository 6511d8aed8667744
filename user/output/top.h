/* The sink of `top`: the summary on a terminal, redrawn as events arrive. Keys are read inside
 * flush(). Create it before any thread. */
#pragma once

#include "analysis/tally.h"
#include "event/sink.h"

/* `kinds` are those that are selected. With `linger`, end() waits until the user quits. */
struct sink *top_new(const struct grouping *grouping, uint64_t kinds, bool linger, GError **error);
