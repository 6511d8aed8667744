/* PyTorch's functions, as samples find them. */
#pragma once

#include "decode/frames.h"

extern const struct runtime_frames torch_frames;
