#include "analysis/comparison.h"

/* An operation must lose this share of the old whole before it can fail a check by itself. */
#define LEAST_SHARE 0.01

static void add_event(struct sink *sink, const struct event *event)
{
    struct side *side = (struct side *)sink;

    /* Where a trace happened to end says nothing of the job. */
    if (event->status == STATUS_UNFINISHED)
        return;
    const struct row *row = totals_add(&side->totals, event);
    if (row)
        traits_add(side->traits, row, event);
}

static enum flow flush(G_GNUC_UNUSED struct sink *sink)
{
    return FLOW_OPEN;
}

static bool end(struct sink *sink, G_GNUC_UNUSED GError **error)
{
    totals_finish(&((struct side *)sink)->totals);
    return true;
}

static void side_free(struct sink *sink)
{
    struct side *side = (struct side *)sink;

    totals_clear(&side->totals);
    traits_free(side->traits);
    g_free(side);
}

struct side *side_new(const struct grouping *grouping)
{
    struct side *side = g_new(struct side, 1);

    *side = (struct side){{.begin = sink_ignore_origin,
                           .event = add_event,
                           .flush = flush,
                           .end = end,
                           .free = side_free},
                          .traits = traits_new()};
    totals_init(&side->totals, grouping, MAX_ROWS);
    return side;
}

static void pair_rows(GArray *changes, const struct tally *old, const struct tally *new)
{
    g_autoptr(GArray) old_rows = tally_rows(old);
    g_autoptr(GArray) new_rows = tally_rows(new);

    for (unsigned i = 0; i < new_rows->len; i++) {
        const struct row *row = row_at(new_rows, i)->original;
        const struct change change = {tally_find(old, &row->key), row, .key = &row->key};
        g_array_append_val(changes, change);
    }
    for (unsigned i = 0; i < old_rows->len; i++) {
        const struct row *row = row_at(old_rows, i)->original;
        const struct change change = {.old = row, .key = &row->key};
        if (!tally_find(new, &row->key))
            g_array_append_val(changes, change);
    }
}

static int by_size(const void *first, const void *second)
{
    const double a = *(const double *)first, b = *(const double *)second;

    return (a > b) - (a < b);
}

static double median_call_ratio(const struct comparison *comparison)
{
    g_autoptr(GArray) ratios = g_array_new(false, false, sizeof(double));

    for (unsigned i = 0; i < comparison->changes->len; i++) {
        const struct change *change = change_at(comparison, i);
        if (change->old && change->new && change->old->calls)
            g_array_append_vals(
                ratios, &(double){(double)change->new->calls / (double)change->old->calls}, 1);
    }
    if (!ratios->len)
        return 1;
    g_array_sort(ratios, by_size);
    /* Anything between the middle two is a median; take the one that scales least. */
    return CLAMP(1, g_array_index(ratios, double, (ratios->len - 1) / 2),
                 g_array_index(ratios, double, ratios->len / 2));
}

static double cost_of(const struct row *row)
{
    return row ? (double)row->self_ns + (double)row->device_ns : 0;
}

static int by_time_lost(const void *first, const void *second)
{
    const struct change *a = first, *b = second;

    return by_size(&(double){a->old_ns - a->new_ns}, &(double){b->old_ns - b->new_ns});
}

void comparison_init(struct comparison *comparison, const struct side *old, const struct side *new,
                     bool scaled)
{
    *comparison = (struct comparison){
        .old = old, .new = new, .changes = g_array_new(false, false, sizeof(struct change))};
    pair_rows(comparison->changes, old->totals.tally, new->totals.tally);
    comparison->scale = scaled ? median_call_ratio(comparison) : 1;
    for (unsigned i = 0; i < comparison->changes->len; i++) {
        struct change *change = &g_array_index(comparison->changes, struct change, i);
        comparison->old_ns += change->old_ns = comparison->scale * cost_of(change->old);
        comparison->new_ns += change->new_ns = cost_of(change->new);
    }
    g_array_sort(comparison->changes, by_time_lost);
}

void comparison_clear(struct comparison *comparison)
{
    g_array_unref(comparison->changes);
}

/* What the calls would cost if each took the median time, which one stall cannot raise. */
static double typical_cost_of(const struct row *row)
{
    return (double)row->calls * (double)histogram_quantile(&row->durations, 0.5) +
           (double)row->device_ns;
}

static bool has_slowed(const struct comparison *comparison, const struct change *change,
                       double allowed)
{
    if (!change->old || !change->new)
        return false;
    const double least_loss_ns = LEAST_SHARE * comparison->old_ns;
    const double typical_old_ns = comparison->scale * typical_cost_of(change->old);

    return change->new_ns > (1 + allowed) * change->old_ns &&
           change->new_ns - change->old_ns >= least_loss_ns &&
           typical_cost_of(change->new) > (1 + allowed) * typical_old_ns;
}

static bool fail_as_slower(const char *what, double ratio, double allowed, GError **error)
{
    return fail(error, "%s is %.1f%% slower, more than the %g%% allowed", what, 100 * (ratio - 1),
                100 * allowed);
}

bool comparison_check(const struct comparison *comparison, double allowed, GError **error)
{
    for (unsigned i = 0; i < comparison->changes->len; i++) {
        const struct change *change = change_at(comparison, i);
        if (has_slowed(comparison, change, allowed))
            return fail_as_slower(row_key_title(change->key), change->new_ns / change->old_ns,
                                  allowed, error);
    }
    return comparison->new_ns <= (1 + allowed) * comparison->old_ns ||
           fail_as_slower("the whole", comparison->new_ns / comparison->old_ns, allowed, error);
}
