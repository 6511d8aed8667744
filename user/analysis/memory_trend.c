#include "analysis/memory_trend.h"

#include "base/clock.h"

#include <glib.h>

#define PARTS 5
#define LEAST_POINTS (2 * PARTS)
#define LEAST_GROWTH (4 << 20)

/* Each part must bring this share of an even rise. A cache that fills, or a heap that settles, does
 * not. */
#define LEAST_EVENNESS 0.4

void memory_trend_add(struct memory_trend *trend, uint64_t time_ns, uint64_t bytes)
{
    if (trend->readings >> trend->doublings == TREND_POINTS) {
        for (unsigned i = 0; i < TREND_POINTS / 2; i++)
            trend->least[i] = MIN(trend->least[2 * (size_t)i], trend->least[2 * (size_t)i + 1]);
        trend->count /= 2;
        trend->doublings++;
    }
    const unsigned point = trend->readings++ >> trend->doublings;

    trend->least[point] = point < trend->count ? MIN(trend->least[point], bytes) : bytes;
    trend->count = point + 1;
    trend->first_ns = trend->first_ns ?: time_ns;
    trend->last_ns = time_ns;
}

static double least_of(const uint64_t *points, unsigned count)
{
    uint64_t least = UINT64_MAX;

    for (unsigned i = 0; i < count; i++)
        least = MIN(least, points[i]);
    return (double)least;
}

double memory_trend_growth(const struct memory_trend *trend)
{
    const unsigned width = trend->count / PARTS, start = trend->count % PARTS;
    double least[PARTS];

    if (trend->count < LEAST_POINTS || trend->last_ns <= trend->first_ns)
        return 0;
    for (unsigned part = 0; part < PARTS; part++)
        least[part] = least_of(&trend->least[start + part * width], width);
    const double growth = least[PARTS - 1] - least[0];
    for (unsigned part = 1; part < PARTS; part++)
        if (growth < LEAST_GROWTH ||
            least[part] - least[part - 1] < LEAST_EVENNESS * growth / (PARTS - 1))
            return 0;
    const double seconds = (double)(trend->last_ns - trend->first_ns) / NS_PER_SECOND;
    return growth / (seconds * width * (PARTS - 1) / trend->count);
}
