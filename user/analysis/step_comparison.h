/* What changed between the steps of two traces.
 *
 * A step's cost is its thread's time on a core, and its time blocked unless that is idle. Each
 * group of old steps is weighted to the number of new ones, so another mix is no change. */
#pragma once

#include "analysis/moved_lines.h"

struct group_change {
    const struct step_group *old, *new; /* one may be NULL */
};

/* All of one trace's steps. */
struct step_sums {
    GArray *groups;
    uint64_t count;
    double ns[TIME_USES]; /* zeros without samples */
    double cost_ns;
    double variance; /* of that */
};

struct step_comparison {
    struct step_sums old, new;
    GArray *groups; /* of struct group_change */
    GArray *places; /* of struct place_change */
};

struct step_source {
    const struct step_costs *costs;
    uint64_t period_ns; /* between samples; 0 if there are none */
};

/* NULL unless both have turns, or both have calls and samples. Without samples, a turn's cost is
 * its wall time. */
struct step_comparison *step_comparison_new(struct step_source old, struct step_source new,
                                            bool scaled);
void step_comparison_free(struct step_comparison *steps);

/* The change in cost that sampling and the steps' own spread could give by chance. */
double step_comparison_error_ns(const struct step_comparison *steps);

/* In standard deviations, how far a figure must be from another to count as different. */
#define DEVIATIONS 3
