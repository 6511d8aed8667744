/* Turns one record of the ring into events on a timeline, with the help of its source's runtime. */
#pragma once

#include "decode/runtime.h"

/* The payload follows the envelope. The end of a thread has no use for `source`. */
void record_decode(struct timeline *timeline, struct source *source,
                   const struct envelope *envelope);
