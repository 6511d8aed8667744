#include "event/stains.h"

#include <glib.h>

#define MAX_STAINS 256

struct stain {
    uint32_t pid;
    uint64_t start, end;
};

struct stains {
    struct stain ring[MAX_STAINS];
    uint64_t added;
    enum sought sought;
};

struct stains *stains_new(enum sought sought)
{
    struct stains *stains = g_new0(struct stains, 1);

    stains->sought = sought;
    return stains;
}

void stains_free(struct stains *stains)
{
    g_free(stains);
}

static void add(struct stains *stains, struct stain stain)
{
    if (stain.start < stain.end)
        stains->ring[stains->added++ % MAX_STAINS] = stain;
}

static bool overlaps(const struct stain *stain, uint32_t pid, const struct scan *scan)
{
    return stain->pid == pid && stain->start < scan->end && scan->start < stain->end;
}

static void wipe(struct stains *stains, uint32_t pid, const struct scan *scan)
{
    for (unsigned i = 0; i < MIN(stains->added, MAX_STAINS); i++) {
        const struct stain stain = stains->ring[i];
        if (!overlaps(&stain, pid, scan))
            continue;
        stains->ring[i] = (struct stain){0};
        add(stains, (struct stain){pid, stain.start, scan->start});
        add(stains, (struct stain){pid, scan->end, stain.end});
    }
}

void stains_update(struct stains *stains, uint32_t pid, const struct scan *scan)
{
    const bool bad = scan_matches(scan, stains->sought)->count;

    if (scan->state != SCAN_DONE)
        return;
    /* A clean tensor says nothing of the gaps between its elements. */
    if (bad || scan->dense)
        wipe(stains, pid, scan);
    if (bad)
        add(stains, (struct stain){pid, scan->start, scan->end});
}

bool stains_touch(const struct stains *stains, uint32_t pid, const struct scan *scan)
{
    for (unsigned i = 0; i < MIN(stains->added, MAX_STAINS); i++)
        if (overlaps(&stains->ring[i], pid, scan))
            return true;
    return false;
}
