#include "decode/subset.h"

#include "kernel/features.h"
#include "kernel/links.h"

/* Half the limit, since the user waits for each link to be removed, and did not ask for these by
 * name. */
#define SUBSET_SITES (MAX_SINGLE_LINKS / 2)

struct candidate {
    unsigned priority;
    GArray *sites;
};

static void clear_candidate(void *candidate)
{
    g_array_unref(((struct candidate *)candidate)->sites);
}

static int by_priority(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;

    return (a->priority > b->priority) - (a->priority < b->priority);
}

/* The sites of a function are next to each other in a plan. */
static GArray *functions_by_priority(const struct source *source, function_priority *priority)
{
    const GArray *all = source->plan.sites[SITES_ALWAYS];
    const struct site *sites = (const void *)all->data;
    GArray *candidates = g_array_new(false, false, sizeof(struct candidate));
    struct candidate current = {0};

    g_array_set_clear_func(candidates, clear_candidate);
    for (unsigned i = 0; i < all->len; i++) {
        if (i == 0 || sites[i].cookie.function != sites[i - 1].cookie.function) {
            current = (struct candidate){priority(source, sites[i].cookie.function),
                                         g_array_new(false, false, sizeof *sites)};
            g_array_append_val(candidates, current);
        }
        g_array_append_val(current.sites, sites[i]);
    }
    g_array_sort(candidates, by_priority);
    return candidates;
}

void subset_plan(struct source *source, function_priority *priority)
{
    GArray *sites = source->plan.sites[SITES_ALWAYS];
    unsigned kept = 0;

    if (sites->len <= MAX_SINGLE_LINKS || feature_uprobe_multi())
        return;
    g_autoptr(GArray) candidates = functions_by_priority(source, priority);
    g_array_set_size(sites, 0);
    for (unsigned i = 0; i < candidates->len; i++) {
        const GArray *more = g_array_index(candidates, struct candidate, i).sites;
        if (sites->len + more->len <= SUBSET_SITES) {
            g_array_append_vals(sites, more->data, more->len);
            kept++;
        }
    }
    notice_once("%s: without uprobe_multi (Linux 6.10), only the main %u of %u %s functions are "
                "traced; choose others with -c or -n",
                source->file->path, kept, candidates->len, source->runtime->name);
}
