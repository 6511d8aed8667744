/* Events as JSON Lines. */
#pragma once

#include "event/sink.h"

void json_append_header(GString *out, const struct trace_origin *origin);
void json_append_event(GString *out, const struct event *event);
