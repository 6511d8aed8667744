/* Puts each stall into words, with one line for all the ranks of which the same is true. */
#include "base/text.h"
#include "output/where.h"

#include <inttypes.h>

/* Members of which the same is said. */
struct line {
    const struct member *first;
    GArray *ranks;
};

static void append_wait(GString *out, const struct member *member, bool are_many)
{
    text_append(out, are_many ? "wait in " : "waits in ");
    text_append_escaped(out, member->collective->name);
    g_string_append_printf(out, " number %" PRIu64, member->collective->seq);
    if (member->standing != STANDING_WAITING)
        text_append_escaped(g_string_append(out, " of group "), member->group->name);
    else if (member->collective->bytes)
        g_string_append_printf(out, " (%" PRIu64 " bytes)", member->collective->bytes);
}

static void append_place(GString *out, const struct member *member, bool are_many)
{
    const struct job_thread *thread = member->thread;
    const char *line = thread ? context_text(thread->context, CONTEXT_LINE) : "";

    if (member->standing != STANDING_WAITING && (member->collective || thread))
        text_append(out, member->collective ? ", and " : are_many ? ", and are " : ", and is ");
    if (member->collective)
        append_wait(out, member, are_many);
    if (*line)
        text_append_escaped(g_string_append(out, member->collective ? ", at " : "at "),
                            line_for_people(line));
    /* That a rank which waits is blocked goes without saying. */
    if (thread && (!member->collective || g_str_equal(thread->wait, "stopped")))
        where_append_state(g_string_append(out, member->collective || *line ? ", " : ""), thread);
}

static void append_claim(GString *out, const struct member *member, bool are_many)
{
    static const char *const claims[][2] = {
        [STANDING_WAITING] = {"", ""},
        [STANDING_FINISHED] = {"has done its part", "have done their parts"},
        [STANDING_ABSENT] = {"has not come", "have not come"},
        [STANDING_EXITED] = {"has exited", "have exited"},
        [STANDING_UNSEEN] = {"was not looked at, so whether it has come is unknown",
                             "were not looked at, so whether they have come is unknown"},
    };

    text_append(out, claims[member->standing][are_many]);
    append_place(out, member, are_many);
}

/* "0 to 5, 8 and 9" */
static void append_ranks(GString *out, const GArray *list)
{
    const int *ranks = (const void *)list->data;

    for (unsigned i = 0, end; i < list->len; i = end) {
        for (end = i + 1; end < list->len && ranks[end] == ranks[end - 1] + 1;)
            end++;
        end = end - i > 2 ? end : i + 1;
        g_string_append_printf(out, "%s%d", !i ? "" : end < list->len ? ", " : " and ", ranks[i]);
        if (end - i > 1)
            g_string_append_printf(out, " to %d", ranks[end - 1]);
    }
}

static void append_line(GString *out, const struct job_state *job, const struct line *line)
{
    const struct job_rank *process = line->first->process;
    const bool are_many = line->ranks->len > 1;

    append_ranks(g_string_append(out, are_many ? "  ranks " : "  rank "), line->ranks);
    append_claim(g_string_append_c(out, ' '), line->first, are_many);
    if (!are_many && process && process->pid) {
        g_string_append_printf(out, " (pid %u", process->pid);
        if (!job->host && *process->host)
            text_append_escaped(g_string_append(out, " on "), process->host);
        g_string_append_c(out, ')');
    }
    g_string_append_c(out, '\n');
}

static void append_members(GString *out, const struct job_state *job, const struct stall *stall)
{
    g_autoptr(GHashTable) by_claim =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    g_autoptr(GArray) lines = g_array_new(false, false, sizeof(struct line));

    FOR_EACH (const struct member, member, stall->members) {
        g_autoptr(GString) claim = g_string_new(NULL);
        append_claim(claim, member, true);
        struct line line = {member, g_hash_table_lookup(by_claim, claim->str)};
        if (!line.ranks) {
            line.ranks = g_array_new(false, false, sizeof(int));
            g_hash_table_insert(by_claim, g_strdup(claim->str), line.ranks);
            g_array_append_val(lines, line);
        }
        g_array_append_val(line.ranks, member->rank);
    }
    FOR_EACH (const struct line, line, lines)
        append_line(out, job, line);
}

static const char *cause_of(const struct stall *stall)
{
    const struct member *last =
        &g_array_index(stall->members, struct member, stall->members->len - 1);

    if (stall->is_mismatched)
        return ", and its ranks have called different collectives";
    if (stall->is_deadlocked)
        return ", behind groups that wait for each other";
    if (last->standing == STANDING_WAITING && stall->members->len == stall->group->size)
        return ", though every rank has come";
    return "";
}

void where_append_stalls(GString *out, const struct job_state *job, const GArray *stalls)
{
    FOR_EACH (const struct stall, stall, stalls) {
        text_append_escaped(g_string_append(out, "\nGroup "), stall->group->name);
        g_string_append_printf(out, " has not moved for %d s%s:\n", STUCK_SECONDS, cause_of(stall));
        append_members(out, job, stall);
        if (stall->unnamed)
            g_string_append_printf(out, "  %u more of its %u ranks %s not found\n", stall->unnamed,
                                   stall->group->size, stall->unnamed > 1 ? "were" : "was");
        else if (!stall->group->size)
            text_append(out, "  which other ranks it has is unknown\n");
    }
}
