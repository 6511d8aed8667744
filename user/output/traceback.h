/* A finding as a Python traceback, for terminals. */
#pragma once

#include "event/event.h"

/* A line for each frame, the most recent call last. */
void traceback_append_frames(GString *out, const GArray *stack);

/* Appends nothing unless the finding has a stack or an autograd node. */
void traceback_append(GString *out, const struct event *finding);
