#include "output/perfetto_modules.h"

#include "base/protobuf.h"

#include <string.h>

#define MAX_THREADS 4096
#define MAX_LEVELS 64

struct slice {
    char *name;
    uint64_t first_context; /* the id of its first operation's */
};

struct thread {
    uint64_t track, end_ns; /* of its latest operation */
    GArray *open;           /* of struct slice, outermost first */
};

struct module_slices {
    struct tracks *tracks;
    GString *out;
    GHashTable *threads; /* by track */
};

static void clear_slice(void *slice)
{
    g_free(((struct slice *)slice)->name);
}

static void thread_free(void *thread)
{
    g_array_unref(((struct thread *)thread)->open);
    g_free(thread);
}

struct module_slices *module_slices_new(struct tracks *tracks, GString *out)
{
    struct module_slices *slices = g_new(struct module_slices, 1);

    *slices =
        (struct module_slices){tracks, out, g_hash_table_new_full(NULL, NULL, NULL, thread_free)};
    return slices;
}

void module_slices_free(struct module_slices *slices)
{
    g_hash_table_unref(slices->threads);
    g_free(slices);
}

static void end_slices(GString *out, struct thread *thread, unsigned kept)
{
    for (unsigned i = kept; i < thread->open->len; i++)
        perfetto_end_mark(out, perfetto_begin_mark(out, SLICE_END, thread->track, thread->end_ns));
    g_array_set_size(thread->open, kept);
}

static gboolean finish_thread(G_GNUC_UNUSED void *track, void *thread, void *out)
{
    end_slices(out, thread, 0);
    return true;
}

void module_slices_finish(struct module_slices *slices)
{
    g_hash_table_foreach_remove(slices->threads, finish_thread, slices->out);
}

static struct thread *thread_of(struct module_slices *slices, const struct event *event)
{
    char name[32];

    g_snprintf(name, sizeof name, "modules %u", event->tid);
    const uint64_t track = tracks_find(slices->tracks, event, TRACK_OF_SLICES, name)->uuid;
    struct thread *thread = g_hash_table_lookup(slices->threads, GSIZE_TO_POINTER(track));
    if (thread)
        return thread;
    if (g_hash_table_size(slices->threads) == MAX_THREADS)
        module_slices_finish(slices);
    thread = g_new(struct thread, 1);
    *thread = (struct thread){track, 0, g_array_new(false, false, sizeof(struct slice))};
    g_array_set_clear_func(thread->open, clear_slice);
    g_hash_table_insert(slices->threads, GSIZE_TO_POINTER(track), thread);
    return thread;
}

/* The phase, then Model, Model.blocks, Model.blocks.0 and so on. */
static GPtrArray *levels_of(const struct context *context)
{
    const char *module = context->texts[CONTEXT_MODULE];
    GPtrArray *levels = g_ptr_array_new_with_free_func(g_free);

    if (*context->texts[CONTEXT_PHASE])
        g_ptr_array_add(levels, g_strdup(context->texts[CONTEXT_PHASE]));
    for (const char *end = module; *end && levels->len < MAX_LEVELS;) {
        end = strchrnul(end + 1, '.');
        g_ptr_array_add(levels, g_strndup(module, end - module));
    }
    return levels;
}

static bool is_outermost_operation(const struct event *event)
{
    for (const struct event *span = event->enclosing; span; span = span->enclosing)
        if (span->match == MATCH_YES && span->context && !kind_is_scope(span->kind))
            return false;
    return event->kind == TT_KIND_EXEC;
}

/* If a module's first operation comes again, that is taken for its next call. */
static bool goes_on(const struct slice *slice, const char *name, const struct context *context)
{
    return strcmp(slice->name, name) == 0 &&
           (slice->first_context != context->id || !*context->texts[CONTEXT_MODULE] ||
            *context->texts[CONTEXT_GRAD_FN]);
}

void module_slices_add(struct module_slices *slices, const struct event *event)
{
    const struct context *context = event->context;

    if (!context || !is_outermost_operation(event))
        return;
    g_autoptr(GPtrArray) levels = levels_of(context);
    if (!levels->len && !g_hash_table_size(slices->threads))
        return;
    struct thread *thread = thread_of(slices, event);
    const uint64_t start_ns = MAX(event->time_ns, thread->end_ns);
    unsigned kept = 0;

    while (kept < MIN(levels->len, thread->open->len) &&
           goes_on(&g_array_index(thread->open, struct slice, kept), levels->pdata[kept], context))
        kept++;
    end_slices(slices->out, thread, kept);
    for (unsigned i = kept; i < levels->len; i++) {
        const struct mark mark =
            perfetto_begin_mark(slices->out, SLICE_BEGIN, thread->track, start_ns);
        perfetto_put_text(slices->out, MARK_NAME, levels->pdata[i]);
        perfetto_end_mark(slices->out, mark);
        const struct slice slice = {g_steal_pointer(&levels->pdata[i]), context->id};
        g_array_append_val(thread->open, slice);
    }
    thread->end_ns = MAX(event_end_ns(event), start_ns);
}
