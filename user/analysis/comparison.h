/* What changed between two traces. An operation's cost is its self time and its device time.
 *
 * Two traces seldom hold the same number of steps, so the old one's costs are first multiplied by
 * the median, over the operations in both, of new calls to old calls. */
#pragma once

#include "analysis/totals.h"
#include "analysis/traits.h"
#include "event/sink.h"

/* One of the traces, and the sink that fills it. */
struct side {
    struct sink sink;
    struct totals totals;
    struct traits *traits;
};

struct side *side_new(const struct grouping *grouping);

struct change {
    const struct row *old, *new; /* one may be NULL */
    const struct row_key *key;
    double old_ns, new_ns;
};

struct comparison {
    const struct side *old, *new;
    double scale;
    double old_ns, new_ns;
    GArray *changes; /* from the most time lost to the most gained */
};

void comparison_init(struct comparison *comparison, const struct side *old, const struct side *new,
                     bool scaled);
void comparison_clear(struct comparison *comparison);
typedef struct comparison Comparison;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Comparison, comparison_clear)

/* Fails if the whole, or an operation that matters to it, slowed by more than this fraction. */
bool comparison_check(const struct comparison *comparison, double allowed, GError **error);

static inline const struct change *change_at(const struct comparison *comparison, unsigned index)
{
    return &g_array_index(comparison->changes, struct change, index);
}
