/* What is known of ONNX's operators, and of those that ONNX Runtime adds. */
#pragma once

#include "onnxruntime/onnxruntime.h"

const struct ort_families *operator_families(void);
uint64_t operator_components(const char *type);

/* Whether the filter lets a node of any type through. */
bool operators_any_admitted(const struct tt_filter *filter);
