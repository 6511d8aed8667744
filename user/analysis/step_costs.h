/* What the steps of one trace cost, and where: each sample of a thread that has steps is charged to
 * the step in which it was taken. So start-up and shutdown count for nothing.
 *
 * A call is also charged with its thread's time since the call before it. A process's first call,
 * or its first after a gap, has no such start, and is left out. */
#pragma once

#include "analysis/grouping.h"
#include "analysis/step_groups.h"
#include "event/sample.h"

/* Where samples were taken: a state or an operation, on one line. */
struct sampled_place {
    struct row_key key;
    enum sample_state state;
    bool is_in_operation;
    const char *function; /* with the file's name but not its folder, which differs by checkout */
    uint32_t line;
};

enum time_use {
    USE_CPU,
    USE_BLOCKED,
    USE_PREEMPTED,
    USE_IDLE, /* blocked between calls: outside any module, operation or loading of data */
    TIME_USES
};

/* Of one group of steps. */
struct step_cost {
    double ns[TIME_USES];
    double probe_ns;    /* part of USE_CPU */
    uint64_t waits;     /* the samples behind USE_BLOCKED */
    uint64_t stretches; /* of steps with no break between them */
    GHashTable *places; /* the nanoseconds of USE_CPU and USE_BLOCKED, by struct sampled_place */
};

struct step_costs *step_costs_new(void);
void step_costs_free(struct step_costs *costs);

/* Takes steps, samples, gaps and losses, and ignores the rest. */
void step_costs_add(struct step_costs *costs, const struct event *event);

/* As step_groups_list(), but where there are turns it has no calls. */
GArray *step_costs_groups(const struct step_costs *costs);

const struct step_cost *step_cost_of(const struct step_costs *costs,
                                     const struct step_group *group);
