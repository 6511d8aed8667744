/* The rules of `diff --fail-over`. `allowed` is a fraction. */
#pragma once

#include "analysis/comparison.h"

/* Fails if the steps, the whole, or an operation that matters to it, slowed by more than is
 * allowed. The message also names the row that is ranked first. */
bool gate_check(const struct comparison *comparison, double allowed, GError **error);

/* Whether the steps seem slower than is allowed, but by no more than chance could explain. */
bool gate_is_unsure(const struct comparison *comparison, double allowed);
