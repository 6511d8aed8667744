/* The verbose line, which is also CSV, and the escaped text of its composite columns. */
#pragma once

#include "event/format.h"
#include "event/tensor_text.h"

void verbose_append_heading(GString *out, const struct line_style *style);
void verbose_append_event(GString *out, const struct event *event, const struct line_style *style);

/* exec, exec:failed, create:cache_miss */
void verbose_append_operation(GString *out, const struct event *event);

/* impl:jit:avx2 alpha:0.5 values:[1,2] */
void verbose_append_attributes(GString *out, const struct event *event);
