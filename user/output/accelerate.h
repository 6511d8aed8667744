/* Device work in the manner of Accelerate's -ddump-gc, -ddump-cc, -ddump-exec and -dverbose. */
#pragma once

#include "output/lines.h"

/* A runtime's native(). */
bool accelerate_native(GString *out, const struct event *event, const struct line_style *style,
                       bool first);
