/* An event's description: all of it but when and where it happened. Most repeat, so a frame holds
 * each only once. */
#pragma once

#include "base/protobuf.h"
#include "event/event.h"

/* Writes only what a selection needs to know of an enclosing span: its names, kind and
 * components. */
void description_put_outline(GString *out, const struct event *event);

void description_put(GString *out, const struct event *event);

/* Fills in an event that has been reset. False if the description is malformed. Its kind may be one
 * that this version does not know. */
bool description_take(struct pb_input input, struct event *event);
