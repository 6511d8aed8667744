/* The times of a job's steps, in one group for each name and set of input shapes. Past a cap on
 * groups, further ones share a group that is named "(other)". */
#pragma once

#include "event/step.h"

#define MAX_STEP_GROUPS 256

struct step_group {
    const char *name;   /* from the target, and not escaped */
    const char *shapes; /* as in verbose lines, and escaped; may be empty */
    uint64_t key;
    enum step_mark mark;
    bool is_turn;             /* the steps are whole turns of the loop, and not single calls */
    uint64_t count, total_ns; /* of the steps that were measured */
    uint64_t stands_for;      /* an estimate of their number with those between windows */
    uint64_t mean_ns, p50_ns, p99_ns, max_ns;
    double variance; /* of one step's time, in square nanoseconds */
};

struct step_groups *step_groups_new(void);
void step_groups_free(struct step_groups *groups);
typedef struct step_groups StepGroups;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StepGroups, step_groups_free)

/* Takes events of KIND_STEP. A step with a stronger mark drops its process's steps of weaker ones,
 * so groups may shrink or vanish. Returns the key of the step's group, or 0. */
uint64_t step_groups_add(struct step_groups *groups, const struct event *step);

/* The groups of all processes together, the costliest first. Their texts last until the next
 * list is made. */
GArray *step_groups_list(const struct step_groups *groups);

static inline const struct step_group *step_group_at(const GArray *list, unsigned index)
{
    return &g_array_index(list, struct step_group, index);
}
