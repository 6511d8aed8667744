/* The component of a PyTorch operation, such as matmul or eltwise. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* From a name such as "aten::_foreach_add_" or "quantized::conv2d". */
uint64_t torch_components(const char *name, bool is_view);
