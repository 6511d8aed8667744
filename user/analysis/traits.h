/* The implementations, types, layouts and shapes that each row of a tally was seen with. */
#pragma once

#include "analysis/tally.h"

enum trait { TRAIT_IMPL, TRAIT_TYPES, TRAIT_LAYOUTS, TRAIT_SHAPES, TRAIT_COUNT };

extern const char *const trait_names[TRAIT_COUNT];

struct traits *traits_new(void);
void traits_free(struct traits *traits);
void traits_add(struct traits *traits, const struct row *row, const struct event *event);

/* Appends "was -> is" for the values that only one of the rows has, or nothing if they have the
 * same. Nothing, too, for a row that had more values than could be kept. */
void traits_append_change(GString *out, enum trait trait, const struct traits *old,
                          const struct row *old_row, const struct traits *new,
                          const struct row *new_row);
