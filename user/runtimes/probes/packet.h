/* Turns the packets of tensortrace.h into events. A packet comes from the target's memory, so any
 * byte of it may be wrong. */
#pragma once

#include "event/timeline.h"

void packet_receive(const struct envelope *envelope, const void *packet, struct timeline *timeline);
