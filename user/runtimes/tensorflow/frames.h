/* What TensorFlow's functions mean in a sample. */
#pragma once

#include "decode/frames.h"

extern const struct runtime_frames tf_frames;
