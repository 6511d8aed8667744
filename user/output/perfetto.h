/* The sink of --format perfetto: a trace of Perfetto's track events, written as events arrive. */
#pragma once

#include "output/stream.h"

/* The sink owns the stream. */
struct sink *perfetto_new(struct stream *stream);
