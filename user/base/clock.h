/* Reading clocks, in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

/* The clock of every event: the kernel's CLOCK_MONOTONIC, as BPF reads it, whichever time namespace
 * the tracer is in. It does not suit a timer's absolute deadline. */
uint64_t monotonic_ns(void);
