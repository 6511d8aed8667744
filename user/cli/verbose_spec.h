/* The words of -v: ONEDNN_VERBOSE's grammar, with more kinds, and errors for what it ignores. */
#pragma once

#include "base/error.h"
#include "event/selection.h"

/* Resets the kinds to those before any word is applied: errors only, as in ONEDNN_VERBOSE. */
void verbose_spec_reset(struct selection *selection);

/* Applies the words from left to right. */
bool verbose_spec_apply(struct selection *selection, const char *spec, GError **error);
