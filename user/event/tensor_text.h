/* An event's tensors as one line of escaped text. */
#pragma once

#include "event/event.h"

/* in:f32:2x3 in:f32:3x4/1x3 out:f16:2x4@gpu:0 */
void tensors_append_text(GString *out, const struct event *event);
