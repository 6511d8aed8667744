/* What a runtime's Python package means for the context of events. */
#pragma once

#include "common/python.h"

struct phase_marker {
    const char *phase;
    const char *frames; /* a regular expression, searched in FILE:FUNCTION */

    /* A layer that is called from such a frame runs forward, as in the closure of an optimizer. */
    bool yields_to_layers;
};

struct python_package {
    const char *files; /* a regular expression for the paths of its own code */

    /* Ends with a NULL phase. The innermost frame's counts, but all inside a compile is part of it.
     */
    const struct phase_marker *markers;

    /* A layer is the first argument of one of these functions, the best first, in a file whose path
     * ends in `layer_file`. */
    char layer_calls[PYTHON_LAYER_CALLS][PYTHON_NAME_BYTES];
    char layer_file[PYTHON_NAME_BYTES];
    const char *children; /* the attribute of a layer that is a dict of the layers inside it */

    const char *optimizer_step; /* a glob for the range around each step of an optimizer */
};
