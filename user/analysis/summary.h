/* The sink of --summary: totals when the trace ends, as a table or as one JSON object. */
#pragma once

#include "analysis/tally.h"
#include "output/stream.h"

/* The sink owns the stream. `kinds` are those that are selected. */
struct sink *summary_new(struct stream *stream, enum grouping grouping, bool json, uint64_t kinds);
