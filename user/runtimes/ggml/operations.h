/* The components and FLOPs of ggml's operations, by name. */
#pragma once

#include "ggml/ggml.h"

/* The name may be NULL. */
uint64_t operation_components(const char *name);

bool operations_any_admitted(const struct tt_filter *filter);

/* 0 where the shapes do not determine the count. */
double operation_flops(const char *name, const struct ggml_tensor_info *inputs,
                       unsigned input_count, const struct ggml_tensor_info *node);

double element_count(const struct ggml_tensor_info *tensor);
