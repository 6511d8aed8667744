/* The stage that joins the submission of a collective to its completion, which may come from any
 * thread of the process. One that is still waiting is passed on as unfinished when its process or
 * the trace ends, or when too many are waiting. */
#include "base/cache.h"
#include "event/collective.h"
#include "stages/pipeline.h"

#define MAX_WAITING 16384

struct waiting {
    struct event *event;
    void *key;
    bool is_overlapped;
    GList link;
};

struct collectives {
    struct stage stage;
    const struct selection *selection;
    GHashTable *by_work;
    GHashTable *latest; /* by tid, what that thread submitted last */
    GQueue all;         /* oldest first */
};

static void *key_of(const struct event *event)
{
    return GSIZE_TO_POINTER(cache_key(event->pid, event_int(event, WORK_KEY, 0)));
}

static void forget(struct collectives *collectives, struct waiting *waiting)
{
    void *tid = GUINT_TO_POINTER(waiting->event->tid);

    if (g_hash_table_lookup(collectives->latest, tid) == waiting)
        g_hash_table_remove(collectives->latest, tid);
    g_hash_table_remove(collectives->by_work, waiting->key);
    g_queue_unlink(&collectives->all, &waiting->link);
    event_free(waiting->event);
    g_free(waiting);
}

static void finish(struct collectives *collectives, struct waiting *waiting,
                   enum event_status status, uint64_t time_ns)
{
    struct event *event = waiting->event;

    event->timed = true;
    event->status = status;
    event->duration_ns = time_ns - MIN(event->time_ns, time_ns);
    event_remove_attribute(event, WORK_KEY);
    event_add_int(event, OVERLAPPED_KEY, waiting->is_overlapped)->lengthy = true;
    stage_end(collectives->stage.next, event);
    forget(collectives, waiting);
}

/* A job may free a send that it never waited for, and make new work at its address. */
static void submit(struct collectives *collectives, struct event *event)
{
    struct waiting *old = g_hash_table_lookup(collectives->by_work, key_of(event));
    void *tid = GUINT_TO_POINTER(event->tid);

    if (old || collectives->all.length == MAX_WAITING)
        finish(collectives, old ?: collectives->all.head->data, STATUS_UNFINISHED, event->time_ns);

    struct waiting *before = g_hash_table_lookup(collectives->latest, tid);
    struct waiting *waiting = g_new(struct waiting, 1);
    if (before)
        before->is_overlapped = true;
    *waiting = (struct waiting){.key = key_of(event), .link.data = waiting};
    waiting->event = event_take(event);
    waiting->event->enclosing = NULL;
    g_hash_table_insert(collectives->by_work, waiting->key, waiting);
    g_hash_table_insert(collectives->latest, tid, waiting);
    g_queue_push_tail_link(&collectives->all, &waiting->link);
}

static void end(struct stage *stage, struct event *event)
{
    struct collectives *collectives = (struct collectives *)stage;

    if (event->kind == KIND_COMPLETION) {
        struct waiting *waiting = g_hash_table_lookup(collectives->by_work, key_of(event));
        if (waiting)
            finish(collectives, waiting, event->status, event->time_ns);
    } else if (event->components & TT_COLLECTIVE && event->kind == TT_KIND_EXEC && !event->timed &&
               event_attribute(event, WORK_KEY)) {
        submit(collectives, event);
    } else {
        stage_end(stage->next, event);
    }
}

/* Between windows a completion is not seen, unless the probes stay on beside samples. */
static void reset(struct stage *stage, uint32_t pid, uint64_t time_ns)
{
    struct collectives *collectives = (struct collectives *)stage;
    const bool may_be_pause = !pid && collectives->selection->windowed;

    for (GList *link = collectives->all.head, *next; link; link = next) {
        struct waiting *waiting = link->data;
        next = link->next;
        if (may_be_pause && !collectives->selection->sample_hz)
            forget(collectives, waiting);
        else if (!may_be_pause &&
                 (!pid || (waiting->event->pid == pid && waiting->event->time_ns <= time_ns)))
            finish(collectives, waiting, STATUS_UNFINISHED, time_ns);
    }
    stage_reset(stage->next, pid, time_ns);
}

static void collectives_free(struct stage *stage)
{
    struct collectives *collectives = (struct collectives *)stage;

    while (collectives->all.head)
        forget(collectives, collectives->all.head->data);
    g_hash_table_unref(collectives->by_work);
    g_hash_table_unref(collectives->latest);
    g_free(collectives);
}

static struct stage *new_stage(const struct delivery *delivery)
{
    struct collectives *collectives = g_new(struct collectives, 1);

    *collectives = (struct collectives){{.end = end, .reset = reset, .free = collectives_free},
                                        delivery->selection,
                                        g_hash_table_new(NULL, NULL),
                                        .latest = g_hash_table_new(NULL, NULL)};
    return &collectives->stage;
}

const struct stage_type collectives_stage = {.new_stage = new_stage, .is_recorded = true};
