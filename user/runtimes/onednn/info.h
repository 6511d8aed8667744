/* The info string: engine,kind,implementation,direction,descriptors,attributes,auxiliary,problem.
 * An event keeps it whole, for the native line, and in parts, for everything else. */
#pragma once

#include "event/format.h"
#include "runtimes/onednn/arguments.h"

/* False, with the event unchanged, unless the text has that form. Dimensions that are known only
 * at run time are taken from the arguments, as oneDNN 3 does. */
bool info_apply(struct library *library, const char *text, size_t size,
                const struct arguments *arguments, struct event *event);

bool info_append_native(GString *out, const struct event *event, const struct line_style *style,
                        bool first);
