#include "analysis/histogram.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#define STEP_BITS 5
#define STEPS (1U << STEP_BITS)

/* A bucket includes its upper bound and not its lower one, as Prometheus's do. */
static unsigned bucket_of(uint64_t ns)
{
    const uint64_t below = ns ? ns - 1 : 0;
    const unsigned shift = below < STEPS ? 0 : 63 - __builtin_clzll(below) - STEP_BITS;

    return shift * STEPS + (unsigned)(below >> shift);
}

static double lower_bound(unsigned bucket)
{
    const unsigned shift = bucket < STEPS ? 0 : bucket / STEPS - 1;

    return ldexp(bucket - shift * STEPS, (int)shift);
}

static void make_room(struct histogram *histogram, unsigned bucket)
{
    const unsigned old_first = histogram->length ? histogram->first : bucket;
    const unsigned first = MIN(old_first, bucket);
    const unsigned length = MAX(old_first + histogram->length, bucket + 1) - first;
    uint64_t *buckets = g_new0(uint64_t, length);

    if (histogram->length)
        memcpy(buckets + old_first - first, histogram->buckets,
               histogram->length * sizeof *buckets);
    g_free(histogram->buckets);
    histogram->buckets = buckets;
    histogram->first = first;
    histogram->length = length;
}

void histogram_add(struct histogram *histogram, uint64_t ns, uint64_t times)
{
    const unsigned bucket = bucket_of(ns);

    if (bucket - histogram->first >= histogram->length)
        make_room(histogram, bucket);
    histogram->buckets[bucket - histogram->first] += times;
    histogram->min_ns = histogram->count ? MIN(histogram->min_ns, ns) : ns;
    histogram->max_ns = MAX(histogram->max_ns, ns);
    histogram->count += times;
    histogram->sum_ns += times * ns;
}

void histogram_merge(struct histogram *histogram, const struct histogram *more)
{
    if (!more->count)
        return;
    make_room(histogram, more->first);
    make_room(histogram, more->first + more->length - 1);
    for (unsigned i = 0; i < more->length; i++)
        histogram->buckets[more->first + i - histogram->first] += more->buckets[i];
    histogram->min_ns = histogram->count ? MIN(histogram->min_ns, more->min_ns) : more->min_ns;
    histogram->max_ns = MAX(histogram->max_ns, more->max_ns);
    histogram->count += more->count;
    histogram->sum_ns += more->sum_ns;
}

void histogram_clear(struct histogram *histogram)
{
    g_free(histogram->buckets);
    *histogram = (struct histogram){0};
}

uint64_t histogram_quantile(const struct histogram *histogram, double fraction)
{
    uint64_t rank = (uint64_t)ceil(fraction * (double)histogram->count);
    unsigned index = 0;

    if (rank >= histogram->count)
        return histogram->max_ns;
    if (rank <= 1)
        return histogram->min_ns;
    for (; rank > histogram->buckets[index]; index++)
        rank -= histogram->buckets[index];

    const double low = lower_bound(histogram->first + index);
    const double width = lower_bound(histogram->first + index + 1) - low;
    const double ns = ceil(low + width * ((double)rank - 0.5) / (double)histogram->buckets[index]);
    return ns >= (double)histogram->max_ns ? histogram->max_ns
                                           : MAX((uint64_t)ns, histogram->min_ns);
}

uint64_t histogram_count_up_to(const struct histogram *histogram, uint64_t ns)
{
    const unsigned last = bucket_of(ns);
    uint64_t count = 0;

    for (unsigned i = 0; i < histogram->length && histogram->first + i <= last; i++)
        count += histogram->buckets[i];
    return count;
}
