#include "analysis/ranks.h"

#include "analysis/profile.h"
#include "event/collective.h"
#include "event/step.h"
#include "event/window.h"

#define MAX_RANKS 16384
#define MAX_ACTIVITIES 512 /* further ones have no line */

static void rank_free(void *pointer)
{
    struct rank *rank = pointer;

    g_array_unref(rank->times);
    g_free(rank->host);
    g_free(rank);
}

static guint activity_hash(const void *pointer)
{
    const struct activity *activity = pointer;

    return g_str_hash(activity->line) + CAUSES * activity->state + activity->cause;
}

static gboolean activities_equal(const void *first, const void *second)
{
    const struct activity *a = first, *b = second;

    return a->cause == b->cause && a->state == b->state && strcmp(a->line, b->line) == 0;
}

struct ranks *ranks_new(void)
{
    struct ranks *ranks = g_new(struct ranks, 1);

    *ranks = (struct ranks){.all = g_ptr_array_new_with_free_func(rank_free),
                            .activities = g_ptr_array_new_with_free_func(g_free),
                            .arrivals = arrivals_new(),
                            .by_process = g_hash_table_new(NULL, NULL),
                            .activity_numbers = g_hash_table_new(activity_hash, activities_equal)};
    return ranks;
}

void ranks_free(struct ranks *ranks)
{
    g_ptr_array_unref(ranks->all);
    g_ptr_array_unref(ranks->activities);
    arrivals_free(ranks->arrivals);
    g_hash_table_unref(ranks->by_process);
    g_hash_table_unref(ranks->activity_numbers);
    g_free(ranks);
}

/* The index in `all` of the event's process. Negative if it is not there, and may not or cannot be
 * added. */
static int index_of(struct ranks *ranks, const struct event *event, bool may_add)
{
    void *key = GSIZE_TO_POINTER(event_process_key(event));
    int index = GPOINTER_TO_INT(g_hash_table_lookup(ranks->by_process, key)) - 1;

    if (index < 0 && may_add && ranks->all->len == MAX_RANKS) {
        notice_once("warning: only the first %d ranks are compared", MAX_RANKS);
    } else if (index < 0 && may_add) {
        const struct rank rank = {g_strdup(event_host(event)), event->pid, -1, event->time_ns,
                                  .times = g_array_new(false, true, sizeof(uint64_t))};
        index = (int)ranks->all->len;
        g_ptr_array_add(ranks->all, g_memdup2(&rank, sizeof rank));
        g_hash_table_insert(ranks->by_process, key, GINT_TO_POINTER(index + 1));
    }
    return index;
}

static struct rank *note_event(struct ranks *ranks, int index, const struct event *event)
{
    struct rank *rank = ranks->all->pdata[index];

    rank->number = event_int(event, RANK_KEY, rank->number);
    rank->start_ns = MIN(rank->start_ns, event->time_ns);
    rank->end_ns = MAX(rank->end_ns, event_end_ns(event));
    return rank;
}

void ranks_add_collective(struct ranks *ranks, const struct event *collective)
{
    const int index = index_of(ranks, collective, true);

    if (index < 0)
        return;
    struct rank *rank = note_event(ranks, index, collective);
    rank->collectives += event_stands_for(collective);
    rank->collective_ns += event_stands_for(collective) * collective_exposed_ns(collective);
    ranks->job_size = MAX(ranks->job_size, event_amount(collective, GROUP_SIZE_KEY));
    arrivals_add(ranks->arrivals, index, collective);
}

static enum cause cause_of(const struct profile_row *row)
{
    if (row->state == STATE_PREEMPTED)
        return CAUSE_CORES;
    if (strcmp(row->texts[CONTEXT_PHASE], PHASE_DATA) == 0)
        return CAUSE_DATA;
    if (profile_row_is_python(row))
        return CAUSE_PYTHON;
    return row->state == STATE_OPERATION ? CAUSE_OPERATIONS
           : row->state == STATE_NATIVE  ? CAUSE_NATIVE
                                         : CAUSE_WAITING;
}

static unsigned activity_number(struct ranks *ranks, struct activity activity)
{
    void *number;

    if (g_hash_table_lookup_extended(ranks->activity_numbers, &activity, NULL, &number))
        return GPOINTER_TO_UINT(number);
    if (ranks->activities->len >= MAX_ACTIVITIES && *activity.line)
        return activity_number(ranks, (struct activity){activity.cause, activity.state, ""});
    struct activity *kept = g_memdup2(&activity, sizeof activity);
    g_hash_table_insert(ranks->activity_numbers, kept, GUINT_TO_POINTER(ranks->activities->len));
    g_ptr_array_add(ranks->activities, kept);
    return ranks->activities->len - 1;
}

void ranks_add_sample(struct ranks *ranks, const struct event *sample,
                      const struct profile_row *row)
{
    const int index = index_of(ranks, sample, event_attribute(sample, RANK_KEY));

    if (index < 0)
        return;
    struct rank *rank = note_event(ranks, index, sample);
    rank->blocked_ns += row->state == STATE_BLOCKED ? sample->duration_ns : 0;
    if (strcmp(row->wait, PEER_WAIT) == 0)
        return;
    const unsigned number = activity_number(
        ranks, (struct activity){cause_of(row), row->state, row->texts[CONTEXT_LINE]});
    g_array_set_size(rank->times, MAX(rank->times->len, number + 1));
    g_array_index(rank->times, uint64_t, number) += sample->duration_ns;
}

void ranks_add_stall(struct ranks *ranks, const struct event *sample, uint64_t preempted_ns)
{
    const int index = index_of(ranks, sample, false);
    struct rank *rank = index < 0 ? NULL : ranks->all->pdata[index];

    if (rank)
        rank->stalled_ns = MAX(rank->stalled_ns, preempted_ns);
}

static double stalled_share(const struct rank *rank)
{
    return rank_share(rank, (double)rank->stalled_ns);
}

static int most_stalled_first(const void *first, const void *second)
{
    const double a = stalled_share(*(void *const *)first),
                 b = stalled_share(*(void *const *)second);

    return (a < b) - (a > b);
}

/* A rank may come in time and then lose its core, as under a quota. It holds the others up just as
 * a late one does, but only samples can tell which rank that is. */
static void count_stalls_as_lateness(struct ranks *ranks)
{
    g_ptr_array_sort(ranks->all, most_stalled_first);
    const double usual = 2 * stalled_share(rank_at(ranks, ranks->all->len / 2));
    const double most = stalled_share(rank_at(ranks, 0)) - usual;

    for (unsigned i = 0; i < ranks->all->len; i++) {
        struct rank *rank = ranks->all->pdata[i];
        struct lateness *own = &rank->lateness;
        const double wall_ns = (double)(rank->end_ns - rank->start_ns);
        const double excess = MAX(stalled_share(rank) - usual, 0);
        rank->stalled_ns = own->matched ? (uint64_t)MIN(excess * wall_ns, 0x1p63) : 0;
        own->late_ns = MAX(own->late_ns, (double)rank->stalled_ns);
        own->waiting_ns = MAX(own->waiting_ns, (most - excess) * wall_ns);
    }
}

static int latest_first(const void *first, const void *second)
{
    const struct rank *a = *(void *const *)first, *b = *(void *const *)second;
    const double a_share = rank_share(a, a->lateness.late_ns);
    const double b_share = rank_share(b, b->lateness.late_ns);

    return (a_share < b_share) - (a_share > b_share)
               ?: (a->number > b->number) - (a->number < b->number);
}

void ranks_finish(struct ranks *ranks)
{
    g_autoptr(GArray) results = arrivals_match(ranks->arrivals, ranks->all->len);

    for (unsigned i = ranks->all->len; i-- > 0;) {
        struct rank *rank = ranks->all->pdata[i];
        rank->lateness = g_array_index(results, struct lateness, i);
        if (!rank->collectives) /* a launcher, or a rank's own worker */
            g_ptr_array_remove_index_fast(ranks->all, i);
    }
    if (ranks->all->len)
        count_stalls_as_lateness(ranks);
    for (unsigned i = 0; i < ranks->all->len; i++) {
        struct rank *rank = ranks->all->pdata[i];
        struct lateness *own = &rank->lateness;
        own->waiting_ns = MIN(own->waiting_ns, (double)rank->collective_ns);
        /* A rank may do other work until it needs a collective's result. */
        if (rank->times->len)
            own->waiting_ns = MIN(own->waiting_ns, (double)rank->blocked_ns);
    }
    g_ptr_array_sort(ranks->all, latest_first);
}
