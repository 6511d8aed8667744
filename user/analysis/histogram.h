/* Durations in buckets that are each 1/32 of a power of two wide, so a quantile is within about 3%.
 * Only the buckets between the shortest and the longest take memory. Start from zeros. */
#pragma once

#include <stdint.h>

struct histogram {
    uint64_t count, sum_ns, min_ns, max_ns;
    uint64_t *buckets;
    unsigned first, length;
};

void histogram_add(struct histogram *histogram, uint64_t ns, uint64_t times);
void histogram_merge(struct histogram *histogram, const struct histogram *more);
void histogram_clear(struct histogram *histogram);

/* The least duration that this fraction of them does not exceed; 0 if there are none. */
uint64_t histogram_quantile(const struct histogram *histogram, double fraction);

/* How many took at most `ns`. Exact where that is a power of two. */
uint64_t histogram_count_up_to(const struct histogram *histogram, uint64_t ns);
