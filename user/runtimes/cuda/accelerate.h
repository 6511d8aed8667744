/* Device work in the manner of Accelerate's -ddump-gc, -ddump-cc, -ddump-exec and -dverbose. */
#pragma once

#include "decode/runtime.h"

native_line accelerate_native;

/* For the events of the CUPTI bridge, and of Accelerate itself. */
native_line accelerate_native_for_bridges;
