/* The sink of --summary: totals when the trace ends, as a table, CSV or one JSON object. */
#pragma once

#include "analysis/tally.h"
#include "event/format.h"

/* The sink owns the stream. `kinds` are those that are selected. */
struct sink *summary_new(struct stream *stream, const struct grouping *grouping,
                         enum totals_format format, uint64_t kinds);
