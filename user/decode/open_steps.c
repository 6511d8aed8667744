#include "decode/open_steps.h"

/* Only scopes whose ends never came can add up to this. */
#define MAX_SCOPES 16384

struct scope {
    uint64_t key, stack;
    int32_t parent;
    struct event *event;
};

struct open_steps {
    GHashTable *open;
};

static void scope_free(void *scope)
{
    event_free(((struct scope *)scope)->event);
    g_free(scope);
}

struct open_steps *open_steps_new(void)
{
    struct open_steps *scopes = g_new(struct open_steps, 1);

    scopes->open = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, scope_free);
    return scopes;
}

void open_steps_free(struct open_steps *scopes)
{
    g_hash_table_unref(scopes->open);
    g_free(scopes);
}

static uint64_t key_of(const struct event *event, int32_t id)
{
    return (uint64_t)event->pid << 32 | (uint32_t)id;
}

struct event *open_steps_enclose(struct open_steps *scopes, struct event *event, int32_t parent,
                                 uint64_t *stack)
{
    for (unsigned depth = 0; parent && depth < TT_MAX_DEPTH; depth++) {
        const uint64_t key = key_of(event, parent);
        const struct scope *scope = g_hash_table_lookup(scopes->open, &key);
        /* A parent comes before its children, so ids that form a cycle end here. */
        if (!scope || scope->event->id >= event->id)
            break;
        event = event->enclosing = scope->event;
        parent = scope->parent;
        *stack = scope->stack;
    }
    return event;
}

void open_steps_follow(struct open_steps *scopes, const struct event *event,
                       const struct tt_step *step, uint64_t stack)
{
    if (step->code < TT_STEP_BEGIN_REALIZATION || step->code > TT_STEP_END_PIPELINE)
        return;
    /* Each beginning has an even code, and its end the next. */
    if (step->code % 2) {
        g_hash_table_remove(scopes->open, &(uint64_t){key_of(event, step->parent)});
        return;
    }
    if (g_hash_table_size(scopes->open) == MAX_SCOPES)
        g_hash_table_remove_all(scopes->open);

    struct scope *scope = g_new(struct scope, 1);
    *scope = (struct scope){key_of(event, step->id), stack, step->parent, event_outline(event)};
    g_hash_table_replace(scopes->open, &scope->key, scope);
}

void open_steps_end_process(struct open_steps *scopes, uint32_t pid, uint64_t time_ns)
{
    GHashTableIter open;
    struct scope *scope;

    g_hash_table_iter_init(&open, scopes->open);
    while (g_hash_table_iter_next(&open, NULL, (void **)&scope))
        if ((!pid || scope->event->pid == pid) && scope->event->time_ns <= time_ns)
            g_hash_table_iter_remove(&open);
}
