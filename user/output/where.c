#include "output/where.h"

#include "base/json.h"
#include "base/text.h"
#include "event/sample.h"
#include "output/json_lines.h"
#include "output/traceback.h"
#include "target/process.h"

/* Of a long native stack, text has only the two ends. */
#define INNER_FRAMES 5
#define OUTER_FRAMES 3

#define NAMED_THREADS 3 /* of those that are alike */

struct thread {
    uint32_t pid, tid;
    char *name;
    int rank; /* threads that say more come first */
    GString *text;
};

struct where {
    struct stream_sink base;
    bool as_json;
    GArray *threads;
};

static void add_json(GString *out, const struct thread *thread, const struct event *sample)
{
    static const char *const keys[] = {STATE_KEY, OPERATION_KEY, WAIT_KEY};
    g_auto(GStrv) native = g_strsplit(event_text(sample, NATIVE_KEY) ?: "", "\n", -1);

    g_string_append_c(out, '{');
    json_add_count(out, "pid", thread->pid);
    json_add_count(out, "tid", thread->tid);
    json_add_any_text(out, "name", thread->name);
    for (unsigned i = 0; i < G_N_ELEMENTS(keys); i++)
        json_add_any_text(out, keys[i], event_text(sample, keys[i]) ?: "");
    json_add_context(out, sample);
    json_add_key(out, NATIVE_KEY);
    g_string_append_c(out, '[');
    for (char **name = native; *name; name++)
        text_append_json(g_string_append(out, name == native ? "" : ","), *name);
    g_string_append(out, "]}");
}

static void append_part(GString *out, const char *before, const char *text)
{
    if (text && *text)
        text_append_escaped(g_string_append(out, before), text);
}

static void append_native(GString *out, const char *names)
{
    g_auto(GStrv) frames = g_strsplit(names ?: "", "\n", -1);
    const unsigned count = g_strv_length(frames);
    const bool is_cut = count > INNER_FRAMES + OUTER_FRAMES + 1;

    for (unsigned i = count; i-- > 0;) {
        if (!is_cut || i < INNER_FRAMES || i >= count - OUTER_FRAMES)
            text_append_escaped(g_string_append(out, "    "), frames[i]);
        else if (i == INNER_FRAMES)
            g_string_append_printf(out, "    ... %u more", count - INNER_FRAMES - OUTER_FRAMES);
        else
            continue;
        g_string_append_c(out, '\n');
    }
}

static void add_text(GString *out, const struct event *sample)
{
    const bool is_running = sample_state(sample) < STATE_BLOCKED;
    const char *operation = event_text(sample, OPERATION_KEY);

    text_append(out, is_running ? "running" : state_names[sample_state(sample)]);
    append_part(out, " on ", event_text(sample, WAIT_KEY));
    append_part(out, is_running ? " " : " in ", operation);
    if (is_running && !operation)
        text_append(out, sample_state(sample) == STATE_PYTHON ? " Python" : " native code");
    append_part(out, ", in ", event_context_text(sample, CONTEXT_GRAD_FN));
    append_part(out, ", module ", event_context_text(sample, CONTEXT_MODULE));
    append_part(out, ", phase ", event_context_text(sample, CONTEXT_PHASE));
    g_string_append_c(out, '\n');
    if (sample->context)
        traceback_append_frames(out, sample->context->stack);
    append_native(out, event_text(sample, NATIVE_KEY));
}

static void add_sample(struct sink *sink, const struct event *sample)
{
    struct where *where = (struct where *)sink;
    g_autofree char *path = g_strdup_printf("task/%u/comm", sample->tid);
    char *name = process_read_file((pid_t)sample->pid, path) ?: g_strdup("");
    const bool is_pool = g_strcmp0(event_text(sample, BACKGROUND_KEY), "pool") == 0;
    const bool has_work =
        event_text(sample, OPERATION_KEY) || *event_context_text(sample, CONTEXT_PHASE);
    const struct thread thread = {sample->pid, sample->tid, g_strchomp(name),
                                  is_pool ? 3 : !has_work + !sample->context, g_string_new(NULL)};

    if (where->as_json)
        add_json(thread.text, &thread, sample);
    else
        add_text(thread.text, sample);
    g_array_append_val(where->threads, thread);
}

static struct thread *thread_at(const struct where *where, unsigned index)
{
    return &g_array_index(where->threads, struct thread, index);
}

static int in_order(const void *first, const void *second)
{
    const struct thread *a = first, *b = second;

    return (int)(a->pid - b->pid) ?: a->rank - b->rank ?: (int)(a->tid - b->tid);
}

static void append_json(GString *out, const struct where *where)
{
    g_string_append(out, "{\"kind\":\"where\",\"threads\":[");
    for (unsigned i = 0; i < where->threads->len; i++)
        g_string_append(g_string_append(out, i ? "," : ""), thread_at(where, i)->text->str);
    g_string_append(out, "]}\n");
}

/* Names the first thread and those after it that are alike, and empties their texts. */
static void append_alike(GString *out, const struct where *where, unsigned first)
{
    const struct thread *thread = thread_at(where, first);
    g_autoptr(GString) tids = g_string_new(NULL);
    unsigned count = 1;

    for (unsigned i = first + 1; i < where->threads->len; i++) {
        const struct thread *other = thread_at(where, i);
        if (other->pid != thread->pid || !g_string_equal(other->text, thread->text))
            continue;
        if (++count <= NAMED_THREADS)
            g_string_append_printf(tids, ", %u", other->tid);
        g_string_truncate(other->text, 0);
    }
    if (count > NAMED_THREADS)
        g_string_append_printf(tids, " and %u more", count - NAMED_THREADS);
    g_string_append_printf(out, "%spid %u, thread%s %u%s", first ? "\n" : "", thread->pid,
                           count > 1 ? "s" : "", thread->tid, tids->str);
    append_part(out, " (", thread->name);
    g_string_append_printf(out, "%s: %s", *thread->name ? ")" : "", thread->text->str);
}

static bool end(struct sink *sink, GError **error)
{
    struct where *where = (struct where *)sink;
    GString *out = where->base.stream->buffer;

    g_array_sort(where->threads, in_order);
    if (where->as_json)
        append_json(out, where);
    for (unsigned i = 0; !where->as_json && i < where->threads->len; i++)
        if (thread_at(where, i)->text->len)
            append_alike(out, where, i);
    return stream_close(where->base.stream, error);
}

static void clear_thread(void *thread)
{
    g_free(((struct thread *)thread)->name);
    g_string_free(((struct thread *)thread)->text, true);
}

static void where_free(struct sink *sink)
{
    g_array_unref(((struct where *)sink)->threads);
    stream_sink_free(sink);
}

struct sink *where_new(struct stream *stream, bool as_json)
{
    struct where *where = g_new(struct where, 1);

    *where = (struct where){stream_sink(stream, add_sample), as_json,
                            g_array_new(false, false, sizeof(struct thread))};
    g_array_set_clear_func(where->threads, clear_thread);
    where->base.sink.end = end;
    where->base.sink.free = where_free;
    return &where->base.sink;
}
