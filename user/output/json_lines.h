/* Events as JSON Lines. */
#pragma once

#include "event/sink.h"

void json_append_header(GString *out, const struct trace_origin *origin);
void json_append_event(GString *out, const struct event *event);

/* Adds the keys of a context, which may be NULL, to the object that is open. */
void json_add_context(GString *out, const struct context *context);
