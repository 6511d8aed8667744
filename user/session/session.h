/* One live trace, from attaching to the last line.
 *
 * The calling thread waits for signals and the deadline, a second follows the targets, and a third
 * reads the ring. Whichever ends first stops the others. */
#pragma once

#include "session/watcher.h"

struct session_options {
    struct targets targets;
    uint64_t duration_ns; /* 0 for no limit */
    double max_overhead;  /* a share of the targets' time; 0 for no limit */
    uint32_t ring_bytes;  /* 0 for the default */
    bool wait;            /* for a runtime to be loaded, if there is none yet */
    char *command_line;
    GPtrArray *captures; /* if set, takes the names of files that are given in place of targets */
};

/* Prints its own messages, and returns the exit status. */
int session_run(const struct session_options *options, struct pipeline *pipeline);
