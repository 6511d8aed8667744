#include "analysis/straggler.h"

#include "base/clock.h"

#include <inttypes.h>

/* A straggler is late, and the others wait, for this share of their time. Ranks that are equal take
 * turns at being last, so it must also be this many times as late as a typical one. */
#define LATE_SHARE 0.1
#define TIMES_TYPICAL 4
#define LEAST_NS (0.5 * NS_PER_SECOND) /* for which it was compared */

#define NEARLY 0.75      /* as late as the straggler */
#define CAUSE_SHARE 0.25 /* of its lateness, that a cause must explain */

static const struct {
    const char *name, *doing, *remedy;
} causes[CAUSES] = {
    [CAUSE_CORES] = {"cores", "waiting for a core",
                     "See what shares its cores, and its cgroup's quota."},
    [CAUSE_DATA] = {"data", "getting input", "See whether its shard or its storage differs."},
    [CAUSE_PYTHON] = {"python", "in Python", "Share that work out, or move it out of the loop."},
    [CAUSE_OPERATIONS] = {"operations", "in operations",
                          "See whether its batches are larger, or its machine slower."},
    [CAUSE_NATIVE] = {"native", "in native code",
                      "Share that work out, or move it out of the loop."},
    [CAUSE_WAITING] = {"waiting", "blocked", "Move that wait out of the loop."},
};

/* One stall, such as a checkpoint, makes no straggler. */
static double steady_lateness(const struct rank *rank)
{
    return rank_share(rank, rank->lateness.late_ns - rank->lateness.latest_ns);
}

static double share_of_activity(const struct rank *rank, unsigned activity)
{
    return activity < rank->times->len
               ? rank_share(rank, (double)g_array_index(rank->times, uint64_t, activity))
               : 0;
}

/* Shares of time: the straggler's, and the mean of the ranks that are not late. */
struct pair {
    double own, others;
};

static struct pair compare_activity(const struct ranks *ranks, unsigned late, unsigned activity)
{
    struct pair pair = {share_of_activity(rank_at(ranks, 0), activity), 0};
    unsigned sampled = 0;

    for (unsigned i = late; i < ranks->all->len; i++) {
        pair.others += share_of_activity(rank_at(ranks, i), activity);
        sampled += rank_at(ranks, i)->times->len > 0;
    }
    pair.others = sampled ? pair.others / sampled : pair.own;
    return pair;
}

struct explanation {
    double share; /* of its time, by which it exceeds the others */
    const struct activity *activity;
};

/* What it does while the others wait is seldom the cause: after slow loading it is in backward, as
 * they were. So the cause is where its time differs most from theirs.
 *
 * On a busy machine more work also means more waiting for a core. That waiting counts for the work,
 * and only the slowing of the work that all ranks do counts for the cores. */
static struct explanation explain(const struct ranks *ranks, unsigned late)
{
    static const struct activity stalled = {CAUSE_CORES, STATE_PREEMPTED, ""};
    const struct rank *slowest = rank_at(ranks, 0);
    g_autofree struct pair *pairs = g_new(struct pair, ranks->activities->len);
    struct pair running = {0}, preempted = {0};
    struct explanation most[CAUSES] = {[CAUSE_CORES] = {0, &stalled}}, best = {0};
    double shares[CAUSES] = {0};

    for (unsigned i = 0; i < ranks->activities->len; i++) {
        const struct activity *activity = ranks->activities->pdata[i];
        struct pair *sum = activity->state == STATE_PREEMPTED ? &preempted : &running;
        pairs[i] = compare_activity(ranks, late, i);
        sum->own += activity->state == STATE_BLOCKED ? 0 : pairs[i].own;
        sum->others += activity->state == STATE_BLOCKED ? 0 : pairs[i].others;
    }
    const double stretch = running.own ? 1 + preempted.own / running.own : 1;
    const double more_work = MAX(running.own - running.others, 0);
    for (unsigned i = 0; i < ranks->activities->len; i++) {
        const struct activity *activity = ranks->activities->pdata[i];
        const double excess =
            (pairs[i].own - pairs[i].others) * (activity->state < STATE_BLOCKED ? stretch : 1);
        shares[activity->cause] += excess;
        if (excess > most[activity->cause].share)
            most[activity->cause] = (struct explanation){excess, activity};
    }
    shares[CAUSE_CORES] -= more_work * (stretch - 1);
    shares[CAUSE_CORES] =
        MAX(shares[CAUSE_CORES], rank_share(slowest, (double)slowest->stalled_ns));
    for (enum cause cause = 0; cause < CAUSES; cause++)
        if (most[cause].activity && shares[cause] > best.share)
            best = (struct explanation){shares[cause], most[cause].activity};
    return best;
}

static void append_rank(GString *text, const struct rank *rank)
{
    if (rank->number >= 0)
        g_string_append_printf(text, "Rank %" PRId64 " (pid %u", rank->number, rank->pid);
    else
        g_string_append_printf(text, "One rank (pid %u", rank->pid);
    g_string_append_printf(text, "%s%s)", *rank->host ? " on " : "", rank->host);
}

static void add_evidence(struct advice *advice, struct evidence evidence)
{
    struct evidence *next = advice->evidence;

    while (next->key)
        next++;
    *next = evidence;
}

static void add_cause(struct advice *advice, GString *text, struct explanation found)
{
    const struct activity *activity = found.activity;
    const bool has_line = *activity->line && activity->cause != CAUSE_CORES;

    g_string_append_printf(text, " It spends %.0f%% more of its time %s than they do%s%s",
                           100 * MIN(found.share, 1), causes[activity->cause].doing,
                           has_line ? ", the most at " : "",
                           has_line ? line_for_people(activity->line) : "");
    if (activity->cause == CAUSE_DATA)
        g_string_append_printf(text, " (%s)", state_names[activity->state]);
    g_string_append_printf(text, ". %s", causes[activity->cause].remedy);
    add_evidence(advice, (struct evidence){"cause", .text = causes[activity->cause].name});
    add_evidence(advice, (struct evidence){STATE_KEY, .text = state_names[activity->state]});
    add_evidence(advice, (struct evidence){"line", .text = activity->line});
}

void advise_on_straggler(GArray *all, const struct ranks *ranks)
{
    const unsigned count = ranks->all->len;
    const struct rank *slowest = count > 1 ? rank_at(ranks, 0) : NULL;
    unsigned late = 1;
    double waiting = 0;

    if (!slowest ||
        slowest->lateness.matched * (double)(slowest->end_ns - slowest->start_ns) < LEAST_NS)
        return;
    const double lateness = steady_lateness(slowest);
    while (late < count && steady_lateness(rank_at(ranks, late)) >= NEARLY * lateness)
        late++;
    for (unsigned i = late; i < count; i++)
        waiting +=
            rank_share(rank_at(ranks, i), rank_at(ranks, i)->lateness.waiting_ns) / (count - late);
    if (lateness < LATE_SHARE || waiting < LATE_SHARE ||
        lateness < TIMES_TYPICAL * steady_lateness(rank_at(ranks, count / 2)))
        return;

    const struct explanation found = explain(ranks, late);
    struct advice advice = {"straggler", .evidence = {{"share", .number = waiting},
                                                      {"pid", .number = slowest->pid},
                                                      {"host", .text = slowest->host},
                                                      {"late_ranks", .number = late}}};
    GString *text = g_string_new(NULL);
    if (slowest->number >= 0)
        add_evidence(&advice, (struct evidence){RANK_KEY, .number = (double)slowest->number});
    append_rank(text, slowest);
    if (late > 1)
        g_string_append_printf(text, ", with %u more nearly as late,", late - 1);
    g_string_append_printf(text, " keeps the others waiting for %.0f%% of their time.",
                           100 * waiting);
    if (found.activity && found.share >= CAUSE_SHARE * lateness)
        add_cause(&advice, text, found);
    advice.text = g_string_free(text, false);
    g_array_append_val(all, advice);
}
