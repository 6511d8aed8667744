/* The sink of --format perfetto: a trace of Perfetto's track events, written as events arrive. */
#pragma once

#include "output/stream.h"

/* The sink owns the stream. If the trace is `live`, it reads the names of threads itself. */
struct sink *perfetto_new(struct stream *stream, bool live);
