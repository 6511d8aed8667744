/* Turns the adapter's records into the two halves of a collective: see event/collective.h. */
#pragma once

#include "decode/runtime.h"

void c10d_decode(struct source *source, const struct envelope *envelope, const void *payload,
                 struct event *event);
