/* An operation's time less that of the selected operations directly inside it, of any runtime.
 * Events must come in the order of their ends, as a sink gets them. */
#pragma once

#include "event/event.h"

struct self_times *self_times_new(void);
void self_times_free(struct self_times *times);

/* Call it once for each timed event. */
uint64_t self_times_take(struct self_times *times, const struct event *event);
