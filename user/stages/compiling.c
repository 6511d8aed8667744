/* The stage that gives a compile what happens inside it. A compiler may run a model's operations on
 * fake tensors, only to learn their shapes. Those are marked, and lose their FLOPs. */
#include "stages/pipeline.h"

struct compiling {
    struct stage stage;
    struct context_variants *variants; /* NULL unless events have a Python context */
};

static bool is_part_of_compile(const struct event *event)
{
    while (event && !event->runs_operations)
        event = event->enclosing;
    return event;
}

/* The phase tells of a compile that began before the trace. */
static void end(struct stage *stage, struct event *event)
{
    struct context_variants *variants = ((struct compiling *)stage)->variants;
    const bool is_part = is_part_of_compile(event);

    if (is_part && variants && !context_is_compiling(event->context))
        event_set_context(event, context_variant(variants, event->context, PHASE_COMPILE, ""));
    if (event->kind == TT_KIND_EXEC && (is_part || context_is_compiling(event->context))) {
        event_remove_attribute(event, FLOPS_KEY);
        event_remove_attribute(event, BYTES_KEY);
        event_add_int(event, COMPILING_KEY, 1);
    }
    stage_end(stage->next, event);
}

static void compiling_free(struct stage *stage)
{
    g_clear_pointer(&((struct compiling *)stage)->variants, context_variants_free);
    g_free(stage);
}

static struct stage *new_stage(const struct delivery *delivery)
{
    struct compiling *compiling = g_new(struct compiling, 1);

    *compiling =
        (struct compiling){{.end = end, .free = compiling_free},
                           delivery->selection->filter.python ? context_variants_new() : NULL};
    return &compiling->stage;
}

const struct stage_type compiling_stage = {.new_stage = new_stage, .is_recorded = true};
