/* What is known of ONNX's operators, and of those that ONNX Runtime adds. */
#pragma once

#include "decode/node_types.h"

extern struct type_table ort_operators;
