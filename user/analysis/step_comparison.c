#include "analysis/step_comparison.h"

#include <math.h>

/* Each tracer times its traps anew, and comes out this share apart from another. */
#define PROBE_DEVIATION 0.1

static const struct step_group *find_group(const GArray *groups, const struct step_group *wanted)
{
    for (unsigned i = 0; i < groups->len; i++)
        if (step_group_at(groups, i)->key == wanted->key)
            return step_group_at(groups, i);
    return NULL;
}

static GArray *pair_groups(const GArray *old, const GArray *new)
{
    GArray *changes = g_array_new(false, false, sizeof(struct group_change));

    for (unsigned i = 0; i < new->len; i++) {
        const struct step_group *group = step_group_at(new, i);
        g_array_append_vals(changes, &(struct group_change){find_group(old, group), group}, 1);
    }
    for (unsigned i = 0; i < old->len; i++)
        if (!find_group(new, step_group_at(old, i)))
            g_array_append_vals(changes, &(struct group_change){.old = step_group_at(old, i)}, 1);
    return changes;
}

static uint64_t count_steps(const GArray *groups, const GArray *unless_in)
{
    uint64_t count = 0;

    for (unsigned i = 0; i < groups->len; i++)
        if (!unless_in || !find_group(unless_in, step_group_at(groups, i)))
            count += step_group_at(groups, i)->count;
    return count;
}

/* For each group, how many of the wanted steps one of its own stands for. Those of a group that it
 * lacks are matched with its steps that have no match either, or else with all of them. */
static double *weigh(const GArray *groups, const GArray *wanted)
{
    const double lacking = (double)count_steps(wanted, groups);
    const double spare = (double)count_steps(groups, wanted);
    const double all = (double)count_steps(groups, NULL);
    double *weights = g_new0(double, groups->len);

    for (unsigned i = 0; i < groups->len; i++) {
        const struct step_group *group = step_group_at(groups, i);
        const struct step_group *match = find_group(wanted, group);
        weights[i] = match ? (double)match->count / (double)group->count : lacking / spare;
        weights[i] += spare ? 0 : lacking / all;
    }
    return weights;
}

static double square(double number)
{
    return number * number;
}

/* The timer of a running thread counts its time on a core. So over a stretch of steps, that time is
 * right to within a sample, and only its division among groups is left to chance. Each sample of a
 * wait may be out by the time between ticks. */
static double sampling_variance(const struct step_cost *cost, double weight, double mean_weight,
                                double period_ns)
{
    const double waits = (double)cost->waits, ns = cost->ns[USE_CPU] + cost->ns[USE_BLOCKED];
    const double periods = periods_between_ticks(waits * period_ns / MAX(ns, 1));

    return square(weight * period_ns) * ((double)cost->stretches / 4 + waits * square(periods)) +
           square(weight - mean_weight) * cost->ns[USE_CPU] * period_ns;
}

static void add_up(struct step_sums *sums, struct step_source source, const double *weights)
{
    double weighted_count = 0, wall_ns = 0, probe_ns = 0, spread = 0;

    sums->count = count_steps(sums->groups, NULL);
    for (unsigned i = 0; i < sums->groups->len; i++) {
        const struct step_group *group = step_group_at(sums->groups, i);
        weighted_count += weights[i] * (double)group->count;
        wall_ns += weights[i] * (double)group->total_ns;
        spread += square(weights[i]) * (double)group->count * group->variance;
    }
    for (unsigned i = 0; source.period_ns && i < sums->groups->len; i++) {
        const struct step_cost *cost = step_cost_of(source.costs, step_group_at(sums->groups, i));
        for (enum time_use use = 0; use < TIME_USES; use++)
            sums->ns[use] += weights[i] * cost->ns[use];
        probe_ns += weights[i] * cost->probe_ns;
        sums->variance += sampling_variance(cost, weights[i], weighted_count / (double)sums->count,
                                            (double)source.period_ns);
    }
    sums->ns[USE_CPU] = fmax(sums->ns[USE_CPU] - probe_ns, 0);
    sums->variance += square(PROBE_DEVIATION * probe_ns);
    sums->cost_ns = source.period_ns ? sums->ns[USE_CPU] + sums->ns[USE_BLOCKED] : wall_ns;
    /* The spread is of wall times, which preemption stretches. */
    sums->variance += spread * square(fmin(sums->cost_ns / wall_ns, 1));
}

static GArray *list_places(const GArray *groups, struct step_source source, const double *weights)
{
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    GArray *places = g_array_new(false, false, sizeof(struct place_time));

    for (unsigned i = 0; source.period_ns && i < groups->len; i++) {
        GHashTableIter each;
        void *place, *ns;
        g_hash_table_iter_init(&each, step_cost_of(source.costs, step_group_at(groups, i))->places);
        while (weights[i] && g_hash_table_iter_next(&each, &place, &ns)) {
            unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, place));
            if (!number) {
                number = g_array_append_vals(places, &(struct place_time){place, 0}, 1)->len;
                g_hash_table_insert(numbers, place, GUINT_TO_POINTER(number));
            }
            g_array_index(places, struct place_time, number - 1).ns +=
                weights[i] * (double)GPOINTER_TO_SIZE(ns);
        }
    }
    return places;
}

static GArray *measure(struct step_sums *sums, struct step_source source, const GArray *wanted)
{
    g_autofree double *weights = weigh(sums->groups, wanted);

    add_up(sums, source, weights);
    return list_places(sums->groups, source, weights);
}

static bool are_comparable(const GArray *old, const GArray *new, bool are_sampled)
{
    if (!old->len || !new->len)
        return false;
    const bool is_turn = step_group_at(old, 0)->is_turn;

    return is_turn == step_group_at(new, 0)->is_turn && (is_turn || are_sampled);
}

struct step_comparison *step_comparison_new(struct step_source old, struct step_source new,
                                            bool scaled)
{
    g_autoptr(GArray) old_groups = step_costs_groups(old.costs);
    g_autoptr(GArray) new_groups = step_costs_groups(new.costs);

    if (!old.period_ns || !new.period_ns)
        old.period_ns = new.period_ns = 0;
    if (!are_comparable(old_groups, new_groups, old.period_ns))
        return NULL;
    struct step_comparison *steps = g_new(struct step_comparison, 1);

    *steps = (struct step_comparison){.old.groups = g_array_ref(old_groups),
                                      .new.groups = g_array_ref(new_groups),
                                      .groups = pair_groups(old_groups, new_groups)};
    g_autoptr(GArray) old_places = measure(&steps->old, old, scaled ? new_groups : old_groups);
    g_autoptr(GArray) new_places = measure(&steps->new, new, new_groups);
    steps->places = pair_places(old_places, new_places, DEVIATIONS * (double)new.period_ns);
    return steps;
}

void step_comparison_free(struct step_comparison *steps)
{
    g_array_unref(steps->old.groups);
    g_array_unref(steps->new.groups);
    g_array_unref(steps->groups);
    g_array_unref(steps->places);
    g_free(steps);
}

double step_comparison_error_ns(const struct step_comparison *steps)
{
    return DEVIATIONS * sqrt(steps->old.variance + steps->new.variance);
}
