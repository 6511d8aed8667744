/* A well-known runtime that has no adapter. Recognising it lets the tracer say that its operations
 * are missing from the trace. */
#pragma once

#include "decode/runtime.h"

struct unsupported {
    const char *title;
    const char *exports[4]; /* any of these marks a file; ends with NULL */
    char *first_path;       /* of the file that was reported */
};

/* Serves as recognise(), and is always false. Of the runtime's files, only the first one seen gets
 * the error. */
bool unsupported_recognise(struct unsupported *runtime, const struct source *source,
                           GError **error);
