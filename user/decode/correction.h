/* Takes the time that probes added out of a span's duration. */
#pragma once

#include "event/event.h"

/* For each event as it ends, with `probe_ns` as estimated and its enclosing spans. The estimate may
 * be too high, so it is lowered until the events that ended inside the span still fit. */
void correct_duration(struct event *event);
