/* Pairs the places of two traces. An edit moves the lines below it, and each would seem to have
 * lost all of its time. So the lines of a function are paired in their order, in the way that
 * leaves the least change to explain. */
#pragma once

#include "analysis/step_costs.h"

struct place_time {
    const struct sampled_place *place;
    double ns;
};

struct place_change {
    struct place_time old, new; /* one may be zeros */
};

/* Sorts the two arrays of struct place_time, and returns one of struct place_change. No line with
 * less time than `noise_ns` is taken to have moved. */
GArray *pair_places(GArray *old, GArray *new, double noise_ns);
