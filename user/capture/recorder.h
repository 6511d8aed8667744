/* The sink of `record`. A frame is written when it is full or a second old, so a crash loses no
 * more than that. */
#pragma once

#include "event/sink.h"

/* The sink owns the stream. */
struct sink *recorder_new(struct stream *stream, const struct selection *selection);
