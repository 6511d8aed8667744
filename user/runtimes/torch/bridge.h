/* The tracer's side of the Python package's PyTorch bridge, whose events come as the header's. */
#pragma once

#include "decode/runtime.h"

extern const struct bridge torch_bridge;
