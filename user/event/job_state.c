#include "event/job_state.h"

static GArray *array_new(size_t element_size, GDestroyNotify clear)
{
    GArray *array = g_array_new(false, false, element_size);

    g_array_set_clear_func(array, clear);
    return array;
}

static void clear_thread(void *thread)
{
    context_unref(((struct job_thread *)thread)->context);
}

static void clear_rank(void *rank)
{
    g_array_unref(((struct job_rank *)rank)->groups);
}

static void clear_group(void *group)
{
    g_array_unref(((struct rank_group *)group)->members);
    g_array_unref(((struct rank_group *)group)->unfinished);
}

struct job_state *job_state_new(void)
{
    struct job_state *job = g_new(struct job_state, 1);

    *job = (struct job_state){.threads = array_new(sizeof(struct job_thread), clear_thread),
                              .ranks = array_new(sizeof(struct job_rank), clear_rank),
                              .texts = g_string_chunk_new(4096)};
    return job;
}

void job_state_free(struct job_state *job)
{
    g_array_unref(job->threads);
    g_array_unref(job->ranks);
    g_string_chunk_free(job->texts);
    g_free(job);
}

const char *job_state_keep(struct job_state *job, const char *text)
{
    return g_string_chunk_insert_const(job->texts, text ?: "");
}

GArray *rank_groups_new(void)
{
    return array_new(sizeof(struct rank_group), clear_group);
}

struct rank_group *rank_groups_find(const GArray *groups, const char *backend, const char *name)
{
    FOR_EACH (struct rank_group, group, groups)
        if (g_str_equal(group->name, name) && g_str_equal(group->backend, backend))
            return group;
    return NULL;
}

struct rank_group *rank_groups_add(GArray *groups, const char *backend, const char *name)
{
    const struct rank_group group = {g_intern_string(backend), g_intern_string(name),
                                     .members = array_new(sizeof(int), NULL),
                                     .unfinished = array_new(sizeof(struct unfinished), NULL)};

    g_array_append_val(groups, group);
    return &g_array_index(groups, struct rank_group, groups->len - 1);
}

const struct unfinished *rank_group_unfinished(const struct rank_group *group, uint64_t seq)
{
    FOR_EACH (const struct unfinished, collective, group->unfinished)
        if (collective->seq == seq)
            return collective;
    return NULL;
}
