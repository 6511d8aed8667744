/* Converts between Halide's element types and enum tt_dtype. */
#pragma once

#include "halide/halide.h"

/* TT_DTYPE_UNKNOWN if we have none for it. */
enum tt_dtype halide_dtype(struct halide_type type);

/* The scalar type with this name. False if Halide has none. */
bool halide_type_named(const char *dtype, struct halide_type *type);
