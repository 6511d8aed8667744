/* What each thread is inside, from one sample of each. It is written at the end. */
#pragma once

#include "event/sink.h"

/* The sink owns the stream. */
struct sink *where_new(struct stream *stream, bool as_json);
