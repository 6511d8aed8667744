/* LiteRT's line for a tensor buffer, which is also the native line of any runtime's dump. */
#pragma once

#include "decode/runtime.h"

/* The numbers are LiteRT's own for the kind of memory and the element type. For a tensor that has
 * none, give -1, and its device or type is named instead. */
void litert_append_buffer(GString *out, const struct tensor *tensor, int64_t buffer_type,
                          int64_t element_type);

/* A line for each tensor. False, with nothing appended, unless the event is a dump of some. */
native_line litert_native_dump;
