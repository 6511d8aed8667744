/* The verbose line for a terminal: aligned, coloured, and indented by depth. */
#pragma once

#include "event/format.h"

enum column {
    COLUMN_CLOCK,
    COLUMN_PID,
    COLUMN_TID,
    COLUMN_RUNTIME,
    COLUMN_OPERATION,
    COLUMN_TIME,
    COLUMN_COMPONENT,
    COLUMN_NAME,
    COLUMN_TENSORS,
    COLUMN_ATTRIBUTES,
    COLUMN_COUNT
};

/* A column widens to the longest text that it has held, up to a limit. Start from zeros. */
struct column_widths {
    size_t of[COLUMN_COUNT];
};

void columns_append_heading(GString *out, const struct line_style *style,
                            struct column_widths *widths);
void columns_append_event(GString *out, const struct event *event, const struct line_style *style,
                          struct column_widths *widths);
