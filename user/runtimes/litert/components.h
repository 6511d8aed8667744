/* The components of LiteRT's operators and of XNNPACK's. */
#pragma once

#include "common/shared.h"

uint64_t litert_components(const char *type);

bool litert_admits_operators(const struct tt_filter *filter);
