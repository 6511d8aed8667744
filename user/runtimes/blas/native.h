/* The `gemm_api` line that ONEDNN_VERBOSE prints for oneDNN's own gemm functions. */
#pragma once

#include "event/format.h"

bool blas_native(GString *out, const struct event *event, const struct line_style *style,
                 bool first);
