/* Whether a process's memory keeps growing. It keeps the least size in each stretch of time, since
 * a job's peaks come and go with its steps. Start from zeros. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TREND_POINTS 64

struct memory_trend {
    uint64_t first_ns, last_ns;
    uint64_t least[TREND_POINTS];
    unsigned count;
    unsigned doublings; /* each point stands for 2 to the power of this many readings */
    uint64_t readings;
};

void memory_trend_add(struct memory_trend *trend, uint64_t time_ns, uint64_t bytes);

/* The bytes gained in a second; 0 unless it grew in every part of the time. */
double memory_trend_growth(const struct memory_trend *trend);
