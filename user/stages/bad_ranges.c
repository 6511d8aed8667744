#include "stages/bad_ranges.h"

#include <glib.h>

#define MAX_RANGES 256

struct range {
    uint32_t pid;
    uint64_t start, end;
};

struct bad_ranges {
    struct range ring[MAX_RANGES];
    uint64_t added;
    unsigned sought;
};

struct bad_ranges *bad_ranges_new(unsigned sought)
{
    struct bad_ranges *ranges = g_new0(struct bad_ranges, 1);

    ranges->sought = sought;
    return ranges;
}

void bad_ranges_free(struct bad_ranges *ranges)
{
    g_free(ranges);
}

static void add(struct bad_ranges *ranges, struct range range)
{
    if (range.start < range.end)
        ranges->ring[ranges->added++ % MAX_RANGES] = range;
}

static bool overlaps(const struct range *range, uint32_t pid, const struct scan *scan)
{
    return range->pid == pid && range->start < scan->end && scan->start < range->end;
}

void bad_ranges_wipe(struct bad_ranges *ranges, uint32_t pid, const struct scan *scan)
{
    for (unsigned i = 0; i < MIN(ranges->added, MAX_RANGES); i++) {
        const struct range range = ranges->ring[i];
        if (!overlaps(&range, pid, scan))
            continue;
        ranges->ring[i] = (struct range){0};
        add(ranges, (struct range){pid, range.start, scan->start});
        add(ranges, (struct range){pid, scan->end, range.end});
    }
}

void bad_ranges_update(struct bad_ranges *ranges, uint32_t pid, const struct scan *scan)
{
    const bool bad = (ranges->sought & FIND_NAN && scan->nans.count) ||
                     (ranges->sought & FIND_INF && scan->infinities.count);

    if (scan->state != SCAN_DONE)
        return;
    /* A clean tensor that is not dense says nothing of the memory between its elements. */
    if (bad || scan->dense)
        bad_ranges_wipe(ranges, pid, scan);
    if (bad)
        add(ranges, (struct range){pid, scan->start, scan->end});
}

bool bad_ranges_touch(const struct bad_ranges *ranges, uint32_t pid, const struct scan *scan)
{
    for (unsigned i = 0; i < MIN(ranges->added, MAX_RANGES); i++)
        if (overlaps(&ranges->ring[i], pid, scan))
            return true;
    return false;
}

void bad_ranges_forget(struct bad_ranges *ranges, uint32_t pid)
{
    for (unsigned i = 0; i < MAX_RANGES; i++)
        if (!pid || ranges->ring[i].pid == pid)
            ranges->ring[i] = (struct range){0};
}
