#include "analysis/arrivals.h"

#include "base/cache.h"
#include "event/collective.h"

#define MAX_KEPT_PER_PROCESS 4096
#define MAX_KEPT (1 << 20)
#define MAX_GROUPS UINT16_MAX

/* Captures begin and end at different times. Without most of a group's ranks, one that only passes
 * a delay on would look like its cause. */
#define QUORUM 0.9

struct arrival {
    uint64_t start_ns, end_ns;
    uint32_t seq, host_hash;
    uint16_t group, process, group_rank;
    bool is_exposed : 1; /* its thread may have waited for it: see event/collective.h */
    bool holds_all : 1;  /* no rank can finish it until all have come, so they finish together */
};

struct arrivals {
    GArray *all;
    GHashTable *groups; /* numbers, from 1 */
    unsigned processes;
    uint64_t stride; /* a power of two */
};

/* The end of the last collective that held all ranks, by which their clocks are compared. */
struct anchor {
    uint64_t end_ns;
    uint32_t seq;
    uint16_t group;
};

struct matching {
    GArray *results;
    struct anchor *anchors; /* by process */
    unsigned *most_members; /* by group: the most ranks that were seen in one collective */
    GArray *starts;         /* of one collective, on a common clock */
};

struct arrivals *arrivals_new(void)
{
    struct arrivals *arrivals = g_new(struct arrivals, 1);

    *arrivals = (struct arrivals){g_array_new(false, false, sizeof(struct arrival)),
                                  g_hash_table_new(NULL, NULL), .stride = 1};
    return arrivals;
}

void arrivals_free(struct arrivals *arrivals)
{
    g_array_unref(arrivals->all);
    g_hash_table_unref(arrivals->groups);
    g_free(arrivals);
}

/* Chooses by a hash. Keeping every Nth number could pick the same collective of each step, and miss
 * the others. */
static bool is_kept(const struct arrivals *arrivals, const struct arrival *arrival)
{
    return (cache_key((uint64_t)arrival->group << 32 | arrival->seq, 0) >> 32 &
            (arrivals->stride - 1)) == 0;
}

static void thin_out(struct arrivals *arrivals)
{
    struct arrival *all = (struct arrival *)arrivals->all->data;
    unsigned kept = 0;

    arrivals->stride *= 2;
    for (unsigned i = 0; i < arrivals->all->len; i++)
        if (is_kept(arrivals, &all[i]))
            all[kept++] = all[i];
    g_array_set_size(arrivals->all, kept);
}

/* 0 if there are too many. */
static uint16_t group_number(struct arrivals *arrivals, const struct event *collective)
{
    void *key = GSIZE_TO_POINTER(collective_group_key(collective));
    unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(arrivals->groups, key));

    if (!number && g_hash_table_size(arrivals->groups) < MAX_GROUPS) {
        number = g_hash_table_size(arrivals->groups) + 1;
        g_hash_table_insert(arrivals->groups, key, GUINT_TO_POINTER(number));
    }
    return number;
}

static bool holds_all(const char *name)
{
    return strstr(name, "all") || strstr(name, "barrier") || strstr(name, "reduce_scatter");
}

void arrivals_add(struct arrivals *arrivals, unsigned process, const struct event *collective)
{
    if (!event_amount(collective, SEQ_KEY) || collective->status != STATUS_OK)
        return;
    const struct arrival arrival = {collective->time_ns,
                                    event_end_ns(collective),
                                    event_amount(collective, SEQ_KEY),
                                    g_str_hash(event_host(collective)),
                                    group_number(arrivals, collective),
                                    process,
                                    event_amount(collective, GROUP_RANK_KEY),
                                    collective_exposed_ns(collective),
                                    holds_all(collective->name)};

    arrivals->processes = MAX(arrivals->processes, process + 1);
    const unsigned limit = MIN(MAX_KEPT_PER_PROCESS * arrivals->processes, MAX_KEPT);
    /* Thinning cannot help if a capture repeats one number over and over. */
    if (arrivals->all->len >= limit && arrivals->stride <= UINT32_MAX)
        thin_out(arrivals);
    if (arrival.group && arrivals->all->len < limit && is_kept(arrivals, &arrival))
        g_array_append_val(arrivals->all, arrival);
}

uint64_t arrivals_stride(const struct arrivals *arrivals)
{
    return arrivals->stride;
}

static bool is_same_collective(const struct arrival *a, const struct arrival *b)
{
    return a->group == b->group && a->seq == b->seq;
}

static int by_collective(const void *first, const void *second)
{
    const struct arrival *a = first, *b = second;

    return a->group - b->group ?: (a->seq > b->seq) - (a->seq < b->seq)
                               ?: a->group_rank - b->group_rank;
}

static int by_value(const void *first, const void *second)
{
    const double a = *(const double *)first, b = *(const double *)second;

    return (a > b) - (a < b);
}

/* False if they cannot be compared: one rank is there twice, as from two jobs, or they are on
 * several hosts and share no anchor. Sets whether times must count from the anchors. */
static bool check_members(const struct matching *matching, const struct arrival *members,
                          unsigned count, bool *needs_anchors)
{
    const struct anchor *first = &matching->anchors[members->process];
    bool share_anchor = first->group == members->group;

    *needs_anchors = false;
    for (unsigned i = 1; i < count; i++) {
        const struct anchor *anchor = &matching->anchors[members[i].process];
        if (members[i].group_rank == members[i - 1].group_rank)
            return false;
        *needs_anchors |= members[i].host_hash != members->host_hash;
        share_anchor &= anchor->group == first->group && anchor->seq == first->seq;
    }
    return count > 1 && count >= QUORUM * matching->most_members[members->group] &&
           (share_anchor || !*needs_anchors);
}

static double duration_of(const struct arrival *arrival)
{
    return (double)(arrival->end_ns - arrival->start_ns);
}

static void match(struct matching *matching, const struct arrival *members, unsigned count)
{
    bool needs_anchors;

    for (const struct arrival *each = members; each < members + count && each->holds_all; each++)
        matching->anchors[each->process] = (struct anchor){each->end_ns, each->seq, each->group};
    if (!check_members(matching, members, count, &needs_anchors))
        return;

    double *starts = (double *)g_array_set_size(matching->starts, 2 * count)->data;
    double *sorted = starts + count;
    for (unsigned i = 0; i < count; i++) {
        const uint64_t zero_ns =
            needs_anchors ? matching->anchors[members[i].process].end_ns : members->start_ns;
        sorted[i] = starts[i] = (double)(int64_t)(members[i].start_ns - zero_ns);
    }
    qsort(sorted, count, sizeof *sorted, by_value);

    const double median = sorted[(count - 1) / 2], last = sorted[count - 1];
    double awaited_until = median;
    for (unsigned i = 0; i < count; i++)
        if (members[i].is_exposed && starts[i] <= median)
            awaited_until = MAX(awaited_until, starts[i] + duration_of(&members[i]));
    for (unsigned i = 0; i < count; i++) {
        struct lateness *own =
            &g_array_index(matching->results, struct lateness, members[i].process);
        const double late_ns = MAX(MIN(starts[i], awaited_until) - median, 0);
        if (members[i].is_exposed)
            own->waiting_ns += MIN(last - starts[i], duration_of(&members[i]));
        own->late_ns += late_ns;
        own->latest_ns = MAX(own->latest_ns, late_ns);
        own->matched++;
    }
}

static unsigned count_members(const struct arrival *first, const struct arrival *end)
{
    unsigned count = 1;

    while (first + count < end && is_same_collective(first, first + count))
        count++;
    return count;
}

/* Scales the times up from the matched collectives to all, and turns `matched` from their count
 * into their share. */
static void scale_up(struct lateness *own, unsigned kept, uint64_t stride)
{
    const double factor = own->matched ? (double)stride * kept / own->matched : 0;

    *own = (struct lateness){factor * own->waiting_ns, factor * own->late_ns,
                             factor * own->latest_ns, own->matched / MAX(kept, 1)};
}

GArray *arrivals_match(struct arrivals *arrivals, unsigned processes)
{
    g_autofree struct anchor *anchors = g_new0(struct anchor, processes);
    g_autofree unsigned *kept = g_new0(unsigned, processes);
    g_autofree unsigned *most = g_new0(unsigned, g_hash_table_size(arrivals->groups) + 1);
    g_autoptr(GArray) starts = g_array_new(false, false, sizeof(double));
    GArray *results =
        g_array_set_size(g_array_new(false, true, sizeof(struct lateness)), processes);
    struct matching matching = {results, anchors, most, starts};

    g_array_sort(arrivals->all, by_collective);
    const struct arrival *all = (const struct arrival *)arrivals->all->data;
    const struct arrival *end = all + arrivals->all->len;
    for (const struct arrival *each = all; each < end; each++)
        kept[each->process]++;
    for (const struct arrival *first = all; first < end; first += count_members(first, end))
        most[first->group] = MAX(most[first->group], count_members(first, end));
    for (const struct arrival *first = all; first < end; first += count_members(first, end))
        match(&matching, first, count_members(first, end));
    for (unsigned i = 0; i < processes; i++)
        scale_up(&g_array_index(results, struct lateness, i), kept[i], arrivals->stride);
    return results;
}
