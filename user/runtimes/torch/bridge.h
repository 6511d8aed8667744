/* The tracer's side of the PyTorch bridge in tools/python, whose events arrive through the probes
 * of tensortrace.h. */
#pragma once

#include "decode/runtime.h"

extern const struct bridge torch_bridge;
