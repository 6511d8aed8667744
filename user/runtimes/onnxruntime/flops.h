/* The floating-point operations of a matrix product or a convolution: two for each product. */
#pragma once

#include "event/event.h"

/* Adds FLOPS_KEY to a node that has ended, if its tensors tell. */
void ort_add_flops(struct event *node);
