#include "capture/job_state_reader.h"

#include <errno.h>
#include <jansson.h>

/* A wrong value reads as a missing one, and the first is reported at the end. */
struct reader {
    struct job_state *job;
    const char *bad_key;
};

static json_t *value_of(struct reader *reader, const json_t *object, const char *key,
                        json_type type, bool is_required)
{
    json_t *value = json_object_get(object, key);

    if (value && json_typeof(value) == type)
        return value;
    if (value || is_required)
        reader->bad_key = reader->bad_key ?: key;
    return NULL;
}

static const char *text_of(struct reader *reader, const json_t *object, const char *key)
{
    return job_state_keep(reader->job,
                          json_string_value(value_of(reader, object, key, JSON_STRING, false)));
}

static const json_t *array_of(struct reader *reader, const json_t *object, const char *key)
{
    return value_of(reader, object, key, JSON_ARRAY, false);
}

static json_int_t checked(struct reader *reader, const json_t *value, const char *key,
                          json_int_t most)
{
    const json_int_t number = json_integer_value(value);

    if (json_is_integer(value) && number >= 0 && number <= most)
        return number;
    reader->bad_key = reader->bad_key ?: key;
    return 0;
}

static json_int_t number_of(struct reader *reader, const json_t *object, const char *key,
                            json_int_t most)
{
    return checked(reader, json_object_get(object, key), key, most);
}

static json_int_t number_or(struct reader *reader, const json_t *object, const char *key,
                            json_int_t most, json_int_t otherwise)
{
    return json_object_get(object, key) ? number_of(reader, object, key, most) : otherwise;
}

static struct context *read_context(struct reader *reader, const json_t *thread)
{
    g_autoptr(GArray) stack = stack_new();
    const char *texts[CONTEXT_KEYS];
    bool has_text = false;
    const json_t *frame;
    size_t i;

    for (enum context_key key = 0; key < CONTEXT_KEYS; key++)
        has_text |= *(texts[key] = text_of(reader, thread, context_key_names[key])) != 0;
    json_array_foreach (array_of(reader, thread, "stack"), i, frame) {
        g_autoptr(GRefString) file = g_ref_string_new_intern(text_of(reader, frame, "file"));
        g_autoptr(GRefString) name = g_ref_string_new_intern(text_of(reader, frame, "function"));
        stack_add(stack, file, name, number_of(reader, frame, "line", UINT32_MAX));
    }
    return has_text || stack->len ? context_new(stack, texts) : NULL;
}

static const char *read_native(struct reader *reader, const json_t *thread)
{
    g_autoptr(GString) names = g_string_new(NULL);
    const json_t *name;
    size_t i;

    json_array_foreach (array_of(reader, thread, NATIVE_KEY), i, name)
        g_string_append(g_string_append(names, i ? "\n" : ""), json_string_value(name) ?: "");
    return job_state_keep(reader->job, names->str);
}

static void read_thread(struct reader *reader, const json_t *object)
{
    const struct job_thread thread = {
        .host = text_of(reader, object, HOST_KEY),
        .name = text_of(reader, object, "name"),
        .pid = number_of(reader, object, "pid", INT_MAX),
        .tid = number_of(reader, object, "tid", INT_MAX),
        .rank = (int)number_or(reader, object, RANK_KEY, MAX_JOB_RANKS, NO_RANK),
        .state = sample_state_named(text_of(reader, object, STATE_KEY)),
        .operation = text_of(reader, object, OPERATION_KEY),
        .wait = text_of(reader, object, WAIT_KEY),
        .native = read_native(reader, object),
        .context = read_context(reader, object),
        .is_pool = g_str_equal(text_of(reader, object, BACKGROUND_KEY), "pool"),
    };

    g_array_append_val(reader->job->threads, thread);
}

static void read_group(struct reader *reader, const json_t *object, GArray *groups)
{
    const char *backend = text_of(reader, object, "backend");
    const char *name = text_of(reader, object, GROUP_KEY);
    const json_t *item;
    size_t i;

    if (rank_groups_find(groups, backend, name))
        reader->bad_key = reader->bad_key ?: GROUP_KEY;
    struct rank_group *group = rank_groups_add(groups, backend, name);
    group->size = number_of(reader, object, GROUP_SIZE_KEY, MAX_JOB_RANKS);
    group->seq = number_of(reader, object, SEQ_KEY, INT64_MAX);
    json_array_foreach (array_of(reader, object, "members"), i, item) {
        const int rank = (int)checked(reader, item, "members", MAX_JOB_RANKS);
        g_array_append_val(group->members, rank);
    }
    json_array_foreach (array_of(reader, object, "unfinished"), i, item) {
        const struct unfinished collective = {g_intern_string(text_of(reader, item, "name")),
                                              number_of(reader, item, SEQ_KEY, INT64_MAX),
                                              number_or(reader, item, BYTES_KEY, INT64_MAX, 0),
                                              json_is_true(json_object_get(item, "stuck"))};
        g_array_append_val(group->unfinished, collective);
    }
}

static void read_rank(struct reader *reader, const json_t *object)
{
    const struct job_rank process = {
        text_of(reader, object, HOST_KEY), number_or(reader, object, "pid", INT_MAX, 0),
        (int)number_of(reader, object, RANK_KEY, MAX_JOB_RANKS),
        json_is_true(json_object_get(object, "exited")), rank_groups_new()};
    const json_t *group;
    size_t i;

    json_array_foreach (array_of(reader, object, "groups"), i, group)
        read_group(reader, group, process.groups);
    g_array_append_val(reader->job->ranks, process);
}

static bool read_root(struct job_state *job, const json_t *root, const char *path, GError **error)
{
    struct reader reader = {.job = job};
    const json_t *item;
    size_t i;

    if (!g_str_equal(text_of(&reader, root, "kind"), "where"))
        return fail(error, "%s was not written by `tensortrace where -f json`", path);
    json_array_foreach (value_of(&reader, root, "threads", JSON_ARRAY, true), i, item)
        read_thread(&reader, item);
    json_array_foreach (array_of(&reader, root, "ranks"), i, item)
        read_rank(&reader, item);
    return !reader.bad_key || fail(error, "%s has a missing or wrong \"%s\"", path, reader.bad_key);
}

bool job_state_read(struct job_state *job, const char *path, GError **error)
{
    FILE *file = fopen(path, "re");
    json_error_t fault;

    if (!file)
        return fail(error, "cannot open %s: %s", path, g_strerror(errno));
    json_auto_t *root = json_loadf(file, 0, &fault);
    const int failure = ferror(file) ? errno : 0;
    fclose(file);
    if (failure)
        return fail(error, "cannot read %s: %s", path, g_strerror(failure));
    if (!root)
        return fail(error, "%s was not written by `tensortrace where -f json`: line %d: %s", path,
                    fault.line, fault.text);
    return read_root(job, root, path, error);
}
