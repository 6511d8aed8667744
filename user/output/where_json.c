#include "base/json.h"
#include "base/text.h"
#include "output/json_lines.h"
#include "output/where.h"

static void open_array(GString *out, const char *key)
{
    json_add_key(out, key);
    g_string_append_c(out, '[');
}

static GString *next_item(GString *out)
{
    return out->str[out->len - 1] == '[' ? out : g_string_append_c(out, ',');
}

static void add_flag(GString *out, const char *key, bool is_set)
{
    if (!is_set)
        return;
    json_add_key(out, key);
    text_append(out, "true");
}

static void append_thread(GString *out, const struct job_thread *thread)
{
    g_auto(GStrv) native = g_strsplit(thread->native, "\n", -1);

    g_string_append_c(out, '{');
    json_add_count(out, "pid", thread->pid);
    json_add_count(out, "tid", thread->tid);
    json_add_any_text(out, HOST_KEY, thread->host);
    if (thread->rank != NO_RANK)
        json_add_count(out, RANK_KEY, thread->rank);
    json_add_any_text(out, "name", thread->name);
    json_add_text(out, STATE_KEY, state_names[thread->state]);
    json_add_any_text(out, OPERATION_KEY, thread->operation);
    json_add_any_text(out, WAIT_KEY, thread->wait);
    json_add_any_text(out, BACKGROUND_KEY, thread->is_pool ? "pool" : "");
    json_add_context(out, thread->context);
    open_array(out, NATIVE_KEY);
    for (char **name = native; *name; name++)
        text_append_json(next_item(out), *name);
    text_append(out, "]}");
}

static void open_collective(GString *out, const struct unfinished *collective)
{
    g_string_append_c(next_item(out), '{');
    json_add_text(out, "name", collective->name);
    json_add_count(out, SEQ_KEY, collective->seq);
    json_add_any_count(out, BYTES_KEY, collective->bytes);
}

static void append_group(GString *out, const struct rank_group *group)
{
    g_string_append_c(out, '{');
    json_add_text(out, "backend", group->backend);
    json_add_text(out, GROUP_KEY, group->name);
    json_add_count(out, GROUP_SIZE_KEY, group->size);
    json_add_count(out, SEQ_KEY, group->seq);
    open_array(out, "members");
    FOR_EACH (const int, rank, group->members)
        text_append_signed(next_item(out), *rank);
    g_string_append_c(out, ']');
    open_array(out, "unfinished");
    FOR_EACH (const struct unfinished, collective, group->unfinished) {
        open_collective(out, collective);
        add_flag(out, "stuck", collective->is_stuck);
        g_string_append_c(out, '}');
    }
    text_append(out, "]}");
}

static void append_rank(GString *out, const struct job_rank *process)
{
    g_string_append_c(out, '{');
    json_add_count(out, RANK_KEY, process->rank);
    json_add_any_text(out, HOST_KEY, process->host);
    json_add_any_count(out, "pid", process->pid);
    add_flag(out, "exited", process->has_exited);
    open_array(out, "groups");
    FOR_EACH (const struct rank_group, group, process->groups)
        append_group(next_item(out), group);
    text_append(out, "]}");
}

static bool waits_in(const struct member *member, const struct unfinished *collective)
{
    return member->standing == STANDING_WAITING &&
           collectives_match(member->collective, collective);
}

static void append_collective(GString *out, const struct stall *stall,
                              const struct unfinished *collective)
{
    static const struct {
        const char *key;
        unsigned standings;
        bool is_in_it;
    } lists[] = {
        {"waiting", 1 << STANDING_WAITING, true},
        {"missing", 1 << STANDING_ABSENT | 1 << STANDING_EXITED, false},
        {"exited", 1 << STANDING_EXITED, false},
        {"mismatched", 1 << STANDING_WAITING, false},
        {"finished", 1 << STANDING_FINISHED, false},
        {"unseen", 1 << STANDING_UNSEEN, false},
    };

    open_collective(out, collective);
    json_add_text(out, GROUP_KEY, stall->group->name);
    json_add_any_count(out, GROUP_SIZE_KEY, stall->group->size);
    add_flag(out, "deadlocked", stall->is_deadlocked);
    for (unsigned i = 0; i < G_N_ELEMENTS(lists); i++) {
        open_array(out, lists[i].key);
        FOR_EACH (const struct member, member, stall->members)
            if (lists[i].standings >> member->standing & 1 &&
                waits_in(member, collective) == lists[i].is_in_it)
                text_append_signed(next_item(out), member->rank);
        g_string_append_c(out, ']');
    }
    g_string_append_c(out, '}');
}

/* One collective for each kind and size that the members have called. */
static void append_stall(GString *out, const struct stall *stall)
{
    FOR_EACH (const struct member, member, stall->members) {
        const struct member *first = (const void *)stall->members->data;
        if (member->standing != STANDING_WAITING)
            continue;
        while (!waits_in(first, member->collective))
            first++;
        if (first == member)
            append_collective(out, stall, member->collective);
    }
}

void where_append_json(GString *out, const struct job_state *job, const GArray *stalls)
{
    text_append(out, "{\"kind\":\"where\"");
    json_add_any_text(out, "host", job->host ?: "");
    open_array(out, "threads");
    FOR_EACH (const struct job_thread, thread, job->threads)
        append_thread(next_item(out), thread);
    g_string_append_c(out, ']');
    open_array(out, "ranks");
    FOR_EACH (const struct job_rank, process, job->ranks)
        append_rank(next_item(out), process);
    g_string_append_c(out, ']');
    open_array(out, "collectives");
    FOR_EACH (const struct stall, stall, stalls)
        append_stall(out, stall);
    text_append(out, "]}\n");
}
