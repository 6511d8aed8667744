/* Turns the record of a graph node into an event. */
#pragma once

#include "event/event.h"
#include "runtimes/ggml/dialect.h"

/* `device` is where its tensors are. */
void node_describe(struct event *event, const struct dialect *dialect,
                   const struct envelope *envelope, const struct ggml_outline *outlines,
                   const char *device);
