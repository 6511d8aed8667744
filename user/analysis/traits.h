/* The implementations, types, layouts and shapes that each row of a tally was seen with. */
#pragma once

#include "analysis/tally.h"

enum trait { TRAIT_IMPL, TRAIT_TYPES, TRAIT_LAYOUTS, TRAIT_SHAPES, TRAIT_COUNT };

extern const char *const trait_names[TRAIT_COUNT];

struct traits *traits_new(void);
void traits_free(struct traits *traits);
void traits_add(struct traits *traits, const struct row *row, const struct event *event);

/* Appends "was (+2) -> is": the first of the values that only that row has, and how many more there
 * are. Nothing if they have the same, or if either had more than could be kept. */
void traits_append_change(GString *out, enum trait trait, const struct traits *old,
                          const struct row *old_row, const struct traits *new,
                          const struct row *new_row);
