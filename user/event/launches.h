/* Joins launches to the times that their devices measured. Either may come first, from any thread
 * of the process. A launch is delivered without one, and marked, when its process or the trace
 * ends, after 30 seconds, or when too many are waiting. */
#pragma once

#include "event/sink.h"

struct device_time {
    uint32_t pid;
    int64_t launch_id;
    uint64_t start_ns; /* 0 if unknown */
    uint64_t duration_ns;
    uint64_t sent_ns;
};

struct launches *launches_new(struct delivery *delivery);
void launches_free(struct launches *launches);

/* True if the event must wait. Its contents have then been moved out, and it is empty. */
bool launches_hold(struct launches *launches, struct event *event);

void launches_complete(struct launches *launches, const struct device_time *time);
void launches_expire(struct launches *launches, uint64_t now_ns);

/* Pid 0 is every process. */
void launches_end_process(struct launches *launches, uint32_t pid, uint64_t time_ns);
