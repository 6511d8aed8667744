/* What a process has of memory and cores, as an event of KIND_USAGE. */
#pragma once

#include "event/event.h"

#include <sys/types.h>

/* Limits seldom change and take long to read, so they are kept for a while. Start from zeros. */
struct usage_limits {
    uint64_t read_ns;
    int64_t cores, quota_millicores;
};

/* Fills in an event that has its pid and time. False if the process has ended. */
bool usage_describe(struct event *event, struct usage_limits *limits);
