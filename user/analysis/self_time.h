/* An operation's time less that of the selected operations directly inside it, of any runtime.
 * Children must come before their parents. */
#pragma once

#include "event/event.h"

struct self_times *self_times_new(void);
void self_times_free(struct self_times *times);

void self_times_add_child(struct self_times *times, uint64_t parent_id, uint64_t ns);

/* Call it once for each timed event, after its children have been added. */
uint64_t self_times_take(struct self_times *times, const struct event *event);
