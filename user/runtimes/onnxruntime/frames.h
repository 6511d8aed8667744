/* Names the samples that are taken inside ONNX Runtime. */
#pragma once

#include "decode/frames.h"

extern const struct runtime_frames ort_frames;
