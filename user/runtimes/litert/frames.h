/* What LiteRT's functions mean in a sample. */
#pragma once

#include "decode/frames.h"

extern const struct runtime_frames litert_frames;
