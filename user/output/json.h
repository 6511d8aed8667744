/* JSON Lines. Written straight into the buffer, since a library's tree per event would cost more
 * than the probe that made the event. */
#pragma once

#include "event/sink.h"

void json_append_header(GString *out, const struct trace_origin *origin);
void json_append_event(GString *out, const struct event *event);
