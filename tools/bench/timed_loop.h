/* Requests that repeat a statement, and answer with the time of each turn in nanoseconds. */
#pragma once

#include <serve.h>
#include <time.h>

static inline double elapsed_ns(const struct timespec *start)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e9 * (double)(now.tv_sec - start->tv_sec) + (double)(now.tv_nsec - start->tv_nsec);
}

#define TIMED_LOOP(name, body) \
    static void name(long turns) \
    { \
        struct timespec start; \
        clock_gettime(CLOCK_MONOTONIC, &start); \
        for (long i = 0; i < turns; i++) { \
            body; \
            __asm__ volatile("" ::: "memory"); \
        } \
        printf("%.3f\n", elapsed_ns(&start) / (double)turns); \
    }
