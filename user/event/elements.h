/* The elements in a tensor's contents: how many there are, and their values. */
#pragma once

#include "event/event.h"

/* Why the tensor can have no contents; CONTENTS_NONE if it can. */
enum contents_state elements_obstacle(const struct tensor *tensor);

/* The size of its contents when each dimension is cut to `edge`. The tensor must have no
 * obstacle. */
uint64_t elements_size(const struct tensor *tensor, uint64_t edge);

/* Narrows the contents to at most `limit` elements. Those that do not match the tensor's type and
 * shape, as from a damaged capture, become lost. */
void elements_limit(struct event *event, struct tensor *tensor, uint64_t limit);

/* The value of an element of a floating-point type. */
double element_real(enum tt_dtype dtype, const void *element);
