#include "decode/open_steps.h"

/* Only steps whose ends never came can add up to this many. */
#define MAX_OPEN_STEPS 16384

struct open_step {
    uint64_t key, stack;
    int32_t parent;
    struct event *event;
};

struct open_steps {
    GHashTable *open;
};

static void open_step_free(void *begun)
{
    event_free(((struct open_step *)begun)->event);
    g_free(begun);
}

struct open_steps *open_steps_new(void)
{
    struct open_steps *steps = g_new(struct open_steps, 1);

    steps->open = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, open_step_free);
    return steps;
}

void open_steps_free(struct open_steps *steps)
{
    g_hash_table_unref(steps->open);
    g_free(steps);
}

static uint64_t key_of(const struct event *event, int32_t id)
{
    return (uint64_t)event->pid << 32 | (uint32_t)id;
}

struct event *open_steps_enclose(struct open_steps *steps, struct event *event, int32_t parent,
                                 uint64_t *stack)
{
    for (unsigned depth = 0; parent && depth < TT_MAX_DEPTH; depth++) {
        const uint64_t key = key_of(event, parent);
        const struct open_step *begun = g_hash_table_lookup(steps->open, &key);
        /* A parent comes before its children, so ids that form a cycle end here. */
        if (!begun || begun->event->id >= event->id)
            break;
        event = event->enclosing = begun->event;
        parent = begun->parent;
        *stack = begun->stack;
    }
    return event;
}

void open_steps_follow(struct open_steps *steps, const struct event *event,
                       const struct tt_step *step, uint64_t stack)
{
    if (step->code < TT_STEP_BEGIN_REALIZATION || step->code > TT_STEP_END_PIPELINE)
        return;
    /* Each beginning has an even code, and its end the next. */
    if (step->code % 2) {
        g_hash_table_remove(steps->open, &(uint64_t){key_of(event, step->parent)});
        return;
    }
    if (g_hash_table_size(steps->open) == MAX_OPEN_STEPS)
        g_hash_table_remove_all(steps->open);

    struct open_step *begun = g_new(struct open_step, 1);
    *begun = (struct open_step){key_of(event, step->id), stack, step->parent, event_outline(event)};
    g_hash_table_replace(steps->open, &begun->key, begun);
}

void open_steps_end_process(struct open_steps *steps, uint32_t pid, uint64_t time_ns)
{
    GHashTableIter open;
    struct open_step *begun;

    g_hash_table_iter_init(&open, steps->open);
    while (g_hash_table_iter_next(&open, NULL, (void **)&begun))
        if ((!pid || begun->event->pid == pid) && begun->event->time_ns <= time_ns)
            g_hash_table_iter_remove(&open);
}
