#include "session/coverage.h"

#include "base/clock.h"

/* Code is unmapped a little before the notice that says so. */
#define NOTICE_DELAY_NS NS_PER_MS

static bool is_missed(const struct code_change *change, uint64_t gone_ns)
{
    return change->time_ns &&
           (!change->examined_ns || change->examined_ns + NOTICE_DELAY_NS > gone_ns);
}

void coverage_note_change(struct coverage *coverage, uint64_t time_ns)
{
    if (!is_missed(&coverage->earlier, time_ns))
        coverage->earlier = coverage->latest;
    else if (coverage->latest.time_ns)
        coverage->earlier.examined_ns = coverage->latest.examined_ns;
    coverage->latest = (struct code_change){.time_ns = time_ns};
}

void coverage_note_scan(struct coverage *coverage, uint64_t time_ns)
{
    if (!coverage->earlier.examined_ns)
        coverage->earlier.examined_ns = time_ns;
    if (!coverage->latest.examined_ns)
        coverage->latest.examined_ns = time_ns;
}

uint64_t coverage_note_unload(struct coverage *coverage, uint64_t time_ns)
{
    const uint64_t since_ns =
        is_missed(&coverage->earlier, time_ns) ? coverage->earlier.time_ns : 0;

    /* The rest of the unexamined code is still mapped, and the gap covers it only up to now. */
    *coverage = (struct coverage){.latest.time_ns = since_ns ? time_ns : 0};
    return since_ns;
}

uint64_t coverage_note_end(struct coverage *coverage, uint64_t time_ns)
{
    const uint64_t since_ns = is_missed(&coverage->earlier, time_ns)  ? coverage->earlier.time_ns
                              : is_missed(&coverage->latest, time_ns) ? coverage->latest.time_ns
                                                                      : 0;

    *coverage = (struct coverage){0};
    return since_ns;
}
