/* What ggml's operations are, by their names. */
#pragma once

#include "ggml/ggml.h"

/* The name may be NULL. */
uint64_t operation_components(const char *name);

bool operations_any_admitted(const struct tt_filter *filter);

/* 0 where the shapes do not determine them. */
double operation_flops(const char *name, const struct ggml_outline *inputs, unsigned input_count,
                       const struct ggml_outline *node);

double element_count(const struct ggml_outline *tensor);
