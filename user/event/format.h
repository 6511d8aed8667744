/* An output format, as chosen with -f. output/formats.c lists the general ones, and a runtime may
 * add its own. */
#pragma once

#include "event/sink.h"

struct format_options {
    bool timestamp; /* -t */
    bool is_live;
};

enum totals_format { TOTALS_NONE, TOTALS_TEXT, TOTALS_CSV, TOTALS_JSON };

struct format {
    const char *name;

    /* The sink owns the stream. */
    struct sink *(*new_sink)(struct stream *stream, const struct format_options *options);

    enum totals_format totals; /* how a summary is written under this format */
    uint64_t only_kinds;       /* if not 0, the only kinds that it can hold, and its default */
    bool is_binary;
    bool shows_cpu_times;
    bool is_for_people; /* so a runtime's inner operations may be hidden by default */
};

/* How a line of text is written, in any format. */
struct line_style {
    bool timestamp;
    bool colour;
    uint64_t wall_offset_ns; /* add it to an event's time for the wall clock */
    uint64_t start_ns;       /* when the trace began */
};
