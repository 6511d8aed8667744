/* An input is what tap.c wrote to $FUZZ_RING/stacks: records of code objects and of stacks, each
 * followed by the process's answers to the reads that it led to. So names, line tables, frames and
 * dicts are all the fuzzer's, and may differ each time that they are read. */
#include "fuzz.h"

#include "context/layouts.h"
#include "context/stacks.h"
#include "event/selection.h"

#include <string.h>

/* The layout is the tracer's own. False if BPF could not have sent the stack. */
static bool restore(struct python_stack *stack, size_t size)
{
    if (size < sizeof *stack)
        return false;
    const struct python_layout *layout =
        layout_of_python(stack->layout.minor, stack->layout.object_size > 16);

    if (layout)
        stack->layout = *layout;
    return layout && (size - sizeof *stack) / sizeof(struct python_frame) <= PYTHON_MAX_FRAMES;
}

static void show(struct sink *sink, struct context *context)
{
    g_autoptr(Event) event = event_new();

    event->kind = TT_KIND_EXEC;
    event->components = TT_OTHER;
    event->timed = true;
    event_set_context(event, context);
    sink->event(sink, event);
}

/* Gives how many stacks had a module inside another. */
static unsigned read_records(struct python_stacks *stacks, struct sink *sink)
{
    unsigned nested = 0;

    for (struct envelope *record; (record = input_take_record()); g_free(record)) {
        struct python_stack *stack = (void *)(record + 1);

        if (record->type == RECORD_STACK && !restore(stack, record->size))
            continue;
        python_stacks_define(stacks, record);
        if (record->type != RECORD_STACK)
            continue;
        struct context *context =
            python_stacks_find(stacks, &(struct envelope){.python_stack = stack->id});
        nested += strstr(context_text(context, CONTEXT_MODULE), ".blocks.") != NULL;
        show(sink, context);
    }
    return nested;
}

static unsigned run(const void *bytes, size_t size)
{
    g_auto(Selection) selection;

    select_everything(&selection);
    struct sink *sink = checked_outputs_new(&selection);
    struct python_stacks *stacks = python_stacks_new(NULL, 1 << 20);
    input_start(bytes, size);
    sink->begin(sink, &(struct trace_origin){.host = "", .command = ""});
    const unsigned nested = read_records(stacks, sink);
    sink->end(sink, NULL);
    sink->free(sink);
    python_stacks_free(stacks);
    return nested;
}

int LLVMFuzzerInitialize(G_GNUC_UNUSED int *argc, G_GNUC_UNUSED char ***argv)
{
    size_t size;
    g_autofree char *real = read_tapped("stacks", &size);

    /* Or the fuzzer would never reach the dicts. */
    g_assert(run(real, size));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    run(bytes, size);
    return 0;
}
