/* Turns the record of a graph node into an event. */
#pragma once

#include "event/event.h"
#include "runtimes/ggml/numbering.h"

/* `device` is where its tensors are. */
void node_describe(struct event *event, const struct numbering *numbering,
                   const struct envelope *envelope, const struct ggml_tensor_info *infos,
                   const char *device);
