#include "analysis/stalls.h"

/* Both are by rank. */
struct index {
    GHashTable *processes, *threads;
};

/* Helpers, such as data loaders, inherit a rank and may outlive it, but join no group. */
static int claim_of(const struct job_rank *process)
{
    return process->groups->len ? 2 : process->has_exited;
}

static bool index_processes(GHashTable *processes, const struct job_state *job, GError **error)
{
    FOR_EACH (struct job_rank, process, job->ranks) {
        void *rank = GINT_TO_POINTER(process->rank);
        const struct job_rank *other = g_hash_table_lookup(processes, rank);
        if (other && other->groups->len && process->groups->len)
            return fail(error,
                        "collectives are not matched, as pids %u and %u both have rank %d; give "
                        "one job's ranks, each once",
                        other->pid, process->pid, process->rank);
        if (!other || claim_of(process) > claim_of(other))
            g_hash_table_insert(processes, rank, process);
    }
    return true;
}

static int weight_of(const struct job_thread *thread)
{
    return 2 * (*context_text(thread->context, CONTEXT_LINE) != 0) + (thread->tid == thread->pid);
}

static void index_threads(const struct index *index, const struct job_state *job)
{
    FOR_EACH (struct job_thread, thread, job->threads) {
        void *rank = GINT_TO_POINTER(thread->rank);
        const struct job_rank *process = g_hash_table_lookup(index->processes, rank);
        const struct job_thread *best = g_hash_table_lookup(index->threads, rank);
        if (process && process->pid == thread->pid && g_str_equal(process->host, thread->host) &&
            weight_of(thread) > (best ? weight_of(best) : 0))
            g_hash_table_insert(index->threads, rank, thread);
    }
}

static const struct unfinished *first_stuck(const struct rank_group *group)
{
    const struct unfinished *first = NULL;

    FOR_EACH (const struct unfinished, collective, group->unfinished)
        if (collective->is_stuck && (!first || collective->seq < first->seq))
            first = collective;
    return first;
}

static struct stall *stall_of(const GArray *stalls, const struct rank_group *group)
{
    FOR_EACH (struct stall, stall, stalls)
        if (stall->group->name == group->name && stall->group->backend == group->backend)
            return stall;
    return NULL;
}

static void note_group(GArray *stalls, const struct rank_group *group)
{
    const struct unfinished *stuck = first_stuck(group);
    struct stall *stall = stuck ? stall_of(stalls, group) : NULL;

    if (stall) {
        stall->seq = MIN(stall->seq, stuck->seq);
    } else if (stuck) {
        const struct stall found = {group, stuck->seq,
                                    .members = g_array_new(false, false, sizeof(struct member))};
        g_array_append_val(stalls, found);
    }
}

static struct member place_member(const struct index *index, const struct stall *stall, int rank)
{
    struct member member = {rank, STANDING_UNSEEN,
                            g_hash_table_lookup(index->processes, GINT_TO_POINTER(rank)),
                            .thread = g_hash_table_lookup(index->threads, GINT_TO_POINTER(rank))};

    if (!member.process)
        return member;
    member.group =
        rank_groups_find(member.process->groups, stall->group->backend, stall->group->name);
    member.collective = member.group ? rank_group_unfinished(member.group, stall->seq) : NULL;
    member.standing = member.collective                                 ? STANDING_WAITING
                      : member.group && member.group->seq >= stall->seq ? STANDING_FINISHED
                      : member.process->has_exited                      ? STANDING_EXITED
                                                                        : STANDING_ABSENT;
    FOR_EACH (const struct rank_group, group, member.process->groups)
        if (!member.collective && (member.collective = first_stuck(group)))
            member.group = group;
    return member;
}

static int by_standing(const void *first, const void *second)
{
    const struct member *a = first, *b = second;

    return (int)a->standing - (int)b->standing ?: a->rank - b->rank;
}

/* The members are those that the group lists, and those that have the group. */
static void place_members(const struct index *index, const struct job_state *job,
                          struct stall *stall)
{
    g_autoptr(GHashTable) ranks = g_hash_table_new(NULL, NULL);
    GHashTableIter each;
    void *rank;

    FOR_EACH (const int, listed, stall->group->members)
        g_hash_table_add(ranks, GINT_TO_POINTER(*listed));
    FOR_EACH (const struct job_rank, process, job->ranks)
        if (rank_groups_find(process->groups, stall->group->backend, stall->group->name))
            g_hash_table_add(ranks, GINT_TO_POINTER(process->rank));
    g_hash_table_iter_init(&each, ranks);
    while (g_hash_table_iter_next(&each, &rank, NULL)) {
        const struct member member = place_member(index, stall, GPOINTER_TO_INT(rank));
        g_array_append_val(stall->members, member);
    }
    g_array_sort(stall->members, by_standing);
    stall->unnamed = stall->group->size - MIN(stall->group->size, stall->members->len);
}

bool collectives_match(const struct unfinished *a, const struct unfinished *b)
{
    return a->name == b->name && (a->bytes == b->bytes || !a->bytes || !b->bytes);
}

static bool is_mismatched(const struct stall *stall)
{
    const struct member *first = (const void *)stall->members->data;

    FOR_EACH (const struct member, member, stall->members)
        if (member->standing == STANDING_WAITING &&
            !collectives_match(member->collective, first->collective))
            return true;
    return false;
}

static bool waits_for_deadlock(const GArray *stalls, const struct stall *stall)
{
    FOR_EACH (const struct member, member, stall->members)
        if (member->standing == STANDING_ABSENT && member->collective &&
            stall_of(stalls, member->group)->is_deadlocked)
            return true;
    return false;
}

/* Takes each stall for a deadlock until all that it waits for are known to be none, and then moves
 * it to the end of those that are left. */
static void put_causes_last(GArray *stalls)
{
    struct stall *all = (void *)stalls->data;

    FOR_EACH (struct stall, stall, stalls)
        stall->is_deadlocked = true;
    for (unsigned left = stalls->len, before = 0; left != before;) {
        before = left;
        for (unsigned i = left; i-- > 0;) {
            struct stall stall = all[i];
            if (waits_for_deadlock(stalls, &stall))
                continue;
            stall.is_deadlocked = false;
            all[i] = all[--left];
            all[left] = stall;
        }
    }
}

static void clear_stall(void *stall)
{
    g_array_unref(((struct stall *)stall)->members);
}

GArray *stalls_find(const struct job_state *job, GError **error)
{
    g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) stalls = g_array_new(false, false, sizeof(struct stall));
    const struct index index = {processes, threads};

    g_array_set_clear_func(stalls, clear_stall);
    FOR_EACH (const struct job_rank, process, job->ranks)
        FOR_EACH (const struct rank_group, group, process->groups)
            note_group(stalls, group);
    if (stalls->len && !index_processes(processes, job, error))
        return NULL;
    index_threads(&index, job);
    FOR_EACH (struct stall, stall, stalls) {
        place_members(&index, job, stall);
        stall->is_mismatched = is_mismatched(stall);
    }
    put_causes_last(stalls);
    return g_steal_pointer(&stalls);
}
