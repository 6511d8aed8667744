/* The sinks that print each event as a line of text. */
#pragma once

#include "output/stream.h"

struct line_style {
    bool timestamp;
    bool colour;
    uint64_t wall_offset_ns; /* add it to an event's time for the wall clock */
    uint64_t start_ns;       /* when the trace began */
};

enum line_format {
    LINES_VERBOSE, /* CSV in a pipe, aligned columns on a terminal */
    LINES_CSV,     /* on a terminal too */
    LINES_NATIVE,
    LINES_JSON,
};

/* The sink owns the stream. */
struct sink *lines_new(struct stream *stream, enum line_format format, bool timestamp);
