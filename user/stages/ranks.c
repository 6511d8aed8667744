/* The stage that gives each event of a distributed job the rank of its process. That is the one in
 * its environment, until a collective of the default group gives it. */
#include "stages/pipeline.h"
#include "target/rank.h"

struct ranks {
    struct stage stage;
    GHashTable *by_pid;
    uint32_t recent_pid; /* events come in runs from one process */
    int recent_rank;
};

static void remember(struct ranks *ranks, uint32_t pid, int rank)
{
    g_hash_table_insert(ranks->by_pid, GUINT_TO_POINTER(pid), GINT_TO_POINTER(rank));
    ranks->recent_pid = pid;
    ranks->recent_rank = rank;
}

static int rank_of(struct ranks *ranks, uint32_t pid)
{
    void *known;

    if (pid != ranks->recent_pid)
        remember(ranks, pid,
                 g_hash_table_lookup_extended(ranks->by_pid, GUINT_TO_POINTER(pid), NULL, &known)
                     ? GPOINTER_TO_INT(known)
                     : process_rank((pid_t)pid));
    return ranks->recent_rank;
}

static void end(struct stage *stage, struct event *event)
{
    struct ranks *ranks = (struct ranks *)stage;
    const bool is_collective = event->components & TT_COLLECTIVE;
    const int64_t told = is_collective ? event_int(event, RANK_KEY, NO_RANK) : NO_RANK;

    if (told >= 0 && told <= INT_MAX)
        remember(ranks, event->pid, (int)told);
    else if (event->pid && event->kind <= KIND_FINDING && rank_of(ranks, event->pid) != NO_RANK &&
             !event_attribute(event, RANK_KEY))
        event_add_int(event, RANK_KEY, ranks->recent_rank)->lengthy = !is_collective;
    stage_end(stage->next, event);
}

static void reset(struct stage *stage, uint32_t pid, uint64_t time_ns)
{
    struct ranks *ranks = (struct ranks *)stage;

    g_hash_table_remove(ranks->by_pid, GUINT_TO_POINTER(pid));
    ranks->recent_pid = 0;
    stage_reset(stage->next, pid, time_ns);
}

static void ranks_free(struct stage *stage)
{
    g_hash_table_unref(((struct ranks *)stage)->by_pid);
    g_free(stage);
}

static struct stage *new_stage(G_GNUC_UNUSED const struct delivery *delivery)
{
    struct ranks *ranks = g_new(struct ranks, 1);

    *ranks = (struct ranks){{.end = end, .reset = reset, .free = ranks_free},
                            .by_pid = g_hash_table_new(NULL, NULL)};
    return &ranks->stage;
}

const struct stage_type ranks_stage = {.new_stage = new_stage, .is_recorded = true};
