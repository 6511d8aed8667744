/* Halide's own two trace formats, text and binary. They are made from events alone, so they work on
 * a capture too. */
#pragma once

#include "event/format.h"

#include "halide/halide.h"

#define STEP_KINDS \
    (KIND_BIT(TT_KIND_LOAD) | KIND_BIT(TT_KIND_STORE) | KIND_BIT(TT_KIND_REALIZATION))

/* An event as Halide's trace handler would see it. It lasts as long as the event. */
struct step_fields {
    int code;
    struct halide_type type;
    int32_t value_index;
    const int64_t *coordinates;
    unsigned coordinate_count;
    const void *value;
    size_t value_size;
    const char *tag;
};

/* False for an event that is no step, or whose value is missing or of a type that Halide lacks. */
bool step_fields_from_event(const struct event *event, struct step_fields *fields);

/* The line of halide_default_trace. */
bool halide_native(GString *out, const struct event *event, const struct line_style *style,
                   bool first);

/* The packets of HL_TRACE_FILE. */
extern const struct format halide_format;
