/* Takes the time that probes added out of a span's duration. */
#pragma once

#include "event/event.h"

/* Call it as each event ends, with its estimated `probe_ns` and its enclosing spans set. The
 * estimate may be too high, so it is lowered until the events that ended inside the span still
 * fit. */
void correct_duration(struct event *event);
