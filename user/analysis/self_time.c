#include "analysis/self_time.h"

#include "event/window.h"

/* A parent whose end is lost would wait for ever, so one that gains no child while this many others
 * pile up is forgotten. */
#define GENERATION 32768

/* Both map the id of an open span to the time of its children so far. */
struct self_times {
    GHashTable *young, *old;
};

struct self_times *self_times_new(void)
{
    struct self_times *times = g_new(struct self_times, 1);

    *times = (struct self_times){g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};
    return times;
}

void self_times_free(struct self_times *times)
{
    g_hash_table_unref(times->young);
    g_hash_table_unref(times->old);
    g_free(times);
}

static uint64_t take_children(struct self_times *times, uint64_t id)
{
    void *ns = NULL;

    if (!g_hash_table_steal_extended(times->young, GSIZE_TO_POINTER(id), NULL, &ns))
        g_hash_table_steal_extended(times->old, GSIZE_TO_POINTER(id), NULL, &ns);
    return GPOINTER_TO_SIZE(ns);
}

void self_times_add_child(struct self_times *times, uint64_t parent_id, uint64_t ns)
{
    ns += take_children(times, parent_id);
    if (g_hash_table_size(times->young) == GENERATION) {
        g_hash_table_unref(times->old);
        times->old = times->young;
        times->young = g_hash_table_new(NULL, NULL);
    }
    g_hash_table_insert(times->young, GSIZE_TO_POINTER(parent_id), GSIZE_TO_POINTER(ns));
}

uint64_t self_times_take(struct self_times *times, const struct event *event)
{
    const uint64_t children_ns = take_children(times, event->id) + event_amount(event, LEAD_IN_KEY);

    return event->duration_ns - MIN(children_ns, event->duration_ns);
}
