/* The stage that ties backward to forward. It remembers the context in which each autograd node was
 * made, and gives it to the node when that runs. The operations inside then inherit it. */
#include "base/cache.h"
#include "stages/pipeline.h"

#include <string.h>

#define NODES_KEPT 65536

/* Nodes that add a gradient to a parameter's are made by no operation, and all have this number. */
#define NO_SEQUENCE (-1)

struct backward {
    struct stage stage;
    struct cache *made_in; /* contexts, by the keys of nodes */
    struct context_variants *variants;
};

/* Each thread numbers its own nodes. A node that runs on another thread, as on a GPU, is looked up
 * with tid 0, which stands for the thread that used that number last. */
static uint64_t key_of(const struct event *node, uint32_t tid)
{
    return cache_key((uint64_t)node->pid << 32 | tid, event_int(node, SEQUENCE_KEY, NO_SEQUENCE));
}

static void remember(struct backward *backward, const struct event *node)
{
    struct context *context = node->context;

    if (!context)
        return;
    cache_put(backward->made_in, key_of(node, node->tid), context_ref(context), 1);
    cache_put(backward->made_in, key_of(node, 0), context_ref(context), 1);

    /* An operation that makes a node is part of the forward pass, even outside any module. */
    for (struct event *span = node->enclosing; span; span = span->enclosing)
        if (span->context == context && !*context_text(context, CONTEXT_PHASE))
            event_set_context(span,
                              context_variant(backward->variants, context, PHASE_FORWARD, ""));
}

/* A node that was made before the trace gets no line, since that of backward() would mislead. */
static struct context *forward_context(struct backward *backward, const struct event *node)
{
    if (event_int(node, SEQUENCE_KEY, NO_SEQUENCE) == NO_SEQUENCE)
        return node->context;
    return cache_find(backward->made_in, key_of(node, node->tid))
               ?: cache_find(backward->made_in, key_of(node, 0));
}

static void begin(struct stage *stage, struct event *span)
{
    struct backward *backward = (struct backward *)stage;

    if (span->kind == KIND_BACKWARD && !context_is_compiling(span->context))
        event_set_context(span, context_variant(backward->variants, forward_context(backward, span),
                                                PHASE_BACKWARD, span->name));
    stage_begin(stage->next, span);
}

static void end(struct stage *stage, struct event *event)
{
    if (event->kind == KIND_NEW_NODE)
        remember((struct backward *)stage, event);
    else
        stage_end(stage->next, event);
}

static void start(struct backward *backward)
{
    backward->made_in = cache_new((size_t)2 * NODES_KEPT, (GDestroyNotify)context_unref);
    backward->variants = context_variants_new();
}

static void forget(struct backward *backward)
{
    cache_free(backward->made_in);
    context_variants_free(backward->variants);
}

/* Each window has contexts of its own, which would otherwise pile up here. */
static void reset(struct stage *stage, uint32_t pid, uint64_t time_ns)
{
    if (!pid) {
        forget((struct backward *)stage);
        start((struct backward *)stage);
    }
    stage_reset(stage->next, pid, time_ns);
}

static void backward_free(struct stage *stage)
{
    forget((struct backward *)stage);
    g_free(stage);
}

static struct stage *new_stage(const struct delivery *delivery)
{
    if (!delivery->selection->filter.python)
        return NULL;
    struct backward *backward = g_new(struct backward, 1);

    backward->stage =
        (struct stage){.begin = begin, .end = end, .reset = reset, .free = backward_free};
    start(backward);
    return &backward->stage;
}

const struct stage_type backward_stage = {.new_stage = new_stage, .is_recorded = true};
