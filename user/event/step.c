#include "event/step.h"

#include "base/cache.h"

const char *const step_mark_names[STEP_MARKS] = {"graph", "module", "optimizer", "name"};

enum step_mark step_mark(const struct event *step)
{
    const char *name = event_text(step, MARKED_BY_KEY);

    for (enum step_mark mark = 0; name && mark < STEP_MARKS; mark++)
        if (strcmp(name, step_mark_names[mark]) == 0)
            return mark;
    return MARK_GRAPH;
}

uint64_t event_process_key(const struct event *event)
{
    return (uint64_t)g_str_hash(event_host(event)) << 32 | event->pid;
}

uint64_t event_thread_key(const struct event *event)
{
    return cache_key(event_process_key(event), event->tid);
}
