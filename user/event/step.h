/* A step is an event of KIND_STEP: one turn of the job's loop, or one call of its model. It is
 * named after what marks it, and its tensors are the inputs by which steps are grouped. A dimension
 * that grows by one with each step is -1. keys.h lists its attributes.
 *
 * A process may give steps of a weaker mark before it first shows a stronger one, and none after.
 * analysis/step_groups.h drops those. */
#pragma once

#include "event/event.h"

/* From the weakest. */
enum step_mark {
    MARK_GRAPH,     /* an outermost span of a graph or a pipeline */
    MARK_MODULE,    /* one call of the outermost module */
    MARK_OPTIMIZER, /* from one step of the optimizer to the next */
    MARK_NAME,      /* from one event that --step names to the next */
    STEP_MARKS
};

#define GROWING_DIMENSION (-1)

extern const char *const step_mark_names[STEP_MARKS];

/* MARK_GRAPH for a mark that this version does not know. */
enum step_mark step_mark(const struct event *step);

/* Whether such steps are whole turns of the loop, with no time between them. */
static inline bool mark_gives_turns(enum step_mark mark)
{
    return mark >= MARK_OPTIMIZER;
}

static inline const char *mark_extent(enum step_mark mark)
{
    return mark_gives_turns(mark) ? "turn" : "call";
}

/* Keys that tell apart the processes and threads of several machines. */
uint64_t event_process_key(const struct event *event);
uint64_t event_thread_key(const struct event *event);
