#include "analysis/moved_lines.h"

#include <math.h>

/* A longer function is paired in parts. */
#define MAX_LINES 512

/* A line that moved must keep this share of its time, or it is taken for another line. */
#define LEAST_KEPT 0.25

struct lines {
    const struct place_time *at;
    size_t count;
};

static int by_function(const struct sampled_place *a, const struct sampled_place *b)
{
    return strcmp(a->function, b->function)        ?: strcmp(a->key.name, b->key.name)
           ?: strcmp(a->key.runtime, b->key.runtime) ?: a->is_in_operation - b->is_in_operation;
}

static int by_line(const void *first, const void *second)
{
    const struct sampled_place *a = ((const struct place_time *)first)->place;
    const struct sampled_place *b = ((const struct place_time *)second)->place;

    return by_function(a, b) ?: (a->line > b->line) - (a->line < b->line);
}

/* How much less is left to explain if these two are one line. */
static double gain_of(const struct place_time *old, const struct place_time *new, double noise_ns)
{
    const bool has_moved = old->place->line != new->place->line;

    return fmin(old->ns, new->ns) -
           (has_moved ? LEAST_KEPT * fmax(old->ns, new->ns) + noise_ns : 0);
}

/* The heaviest common subsequence. best[i][j] is the most to gain from those lines on. */
static void pair_lines(GArray *changes, struct lines old, struct lines new, double noise_ns)
{
    const size_t width = new.count + 1;
    g_autofree double *best = g_new0(double, (old.count + 1) * width);

    for (size_t i = old.count; i-- > 0;)
        for (size_t j = new.count; j-- > 0;) {
            double *here = &best[i * width + j];
            *here = fmax(gain_of(&old.at[i], &new.at[j], noise_ns) + here[width + 1],
                         fmax(here[width], here[1]));
        }
    for (size_t i = 0, j = 0; i < old.count || j < new.count;) {
        const double *here = &best[i * width + j];
        const bool only_old = i < old.count && (j == new.count || here[width] >= *here);
        const bool only_new = !only_old && (i == old.count || here[1] >= *here);
        struct place_change change = {0};
        if (!only_new)
            change.old = old.at[i++];
        if (!only_old)
            change.new = new.at[j++];
        g_array_append_val(changes, change);
    }
}

static struct lines take_function(struct lines *rest, const struct sampled_place *first)
{
    struct lines taken = {rest->at, 0};

    for (; rest->count && taken.count < MAX_LINES && !by_function(rest->at->place, first);
         rest->at++, rest->count--)
        taken.count++;
    return taken;
}

static struct lines sorted(GArray *places)
{
    g_array_sort(places, by_line);
    return (struct lines){(const void *)places->data, places->len};
}

GArray *pair_places(GArray *old_places, GArray *new_places, double noise_ns)
{
    GArray *changes = g_array_new(false, false, sizeof(struct place_change));
    struct lines old = sorted(old_places), new = sorted(new_places);

    while (old.count || new.count) {
        const bool old_is_next = !new.count || (old.count && by_line(old.at, new.at) < 0);
        const struct sampled_place *first = (old_is_next ? old : new).at->place;
        pair_lines(changes, take_function(&old, first), take_function(&new, first), noise_ns);
    }
    return changes;
}
