/* --find: names the innermost operation whose inputs were clean and whose output is not. NaNs and
 * infinities are judged apart, so an operation that turns an infinity into a NaN is named too.
 *
 * A finding has the operation's name, tensors and attributes, and these:
 *
 *   found        `nan` or `inf`
 *   tensor       the first output that has any: out0, out1...
 *   count, first how many it has, and the coordinates of the first in memory
 *   within       the operations open around it, from the outermost
 *   after        the last few that its thread finished
 *   unscanned    inputs that could not be scanned, and so may be the real cause
 *   overwritten  inputs that were only seen once the output had replaced them */
#pragma once

#include "event/sink.h"

struct finder *finder_new(struct delivery *delivery);
void finder_free(struct finder *finder);

/* Takes each event as it ends, with its enclosing spans. A finding gets the next id. */
void finder_examine(struct finder *finder, struct event *event, uint64_t *last_id);

/* Operations are about to pass unseen. */
void finder_interrupt(struct finder *finder);
