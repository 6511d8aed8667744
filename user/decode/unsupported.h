/* A well-known runtime that has no adapter. Recognising it lets the tracer say that its operations
 * are missing from the trace. */
#pragma once

#include "decode/runtime.h"

struct unsupported {
    const char *title;
    const char *exports[4]; /* any of these marks a file; ends with NULL */
    char *first_path;       /* of the file that was reported */
};

/* Use it in recognise(); it always returns false. Only the first of the runtime's files to be seen
 * sets the error. */
bool unsupported_recognise(struct unsupported *runtime, const struct source *source,
                           GError **error);
