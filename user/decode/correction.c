#include "decode/correction.h"

void correct_duration(struct event *event)
{
    const uint64_t whole_ns = event->duration_ns;
    const uint64_t least_ns = MIN(event->inner_ns + 1, whole_ns);

    event->probe_ns = MIN(event->probe_ns, whole_ns - least_ns);
    event->duration_ns = whole_ns - event->probe_ns;
    for (struct event *span = event->enclosing; span; span = span->enclosing)
        span->inner_ns += event->duration_ns - MIN(event->inner_ns, event->duration_ns);
}
