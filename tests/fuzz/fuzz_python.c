/* An input is what tap.c wrote to $FUZZ_RING/python: records of code objects and of stacks, each
 * followed by the process's answers to the reads that it led to. So names, line tables, frames and
 * dicts are all the fuzzer's, and may differ each time that they are read. */
#include "fuzz.h"

#include "context/layouts.h"
#include "context/stacks.h"
#include "event/selection.h"

#include <string.h>
#include <sys/uio.h>

static const uint8_t *input;
static size_t input_size;

static bool take(void *bytes, size_t size)
{
    if (size > input_size)
        return false;
    memcpy(bytes, input, size);
    input += size;
    input_size -= size;
    return true;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name */
ssize_t __wrap_process_vm_readv(G_GNUC_UNUSED pid_t pid, const struct iovec *local, ...)
{
    uint8_t succeeds;

    return take(&succeeds, 1) && succeeds && take(local->iov_base, local->iov_len)
               ? (ssize_t)local->iov_len
               : -1;
}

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

    for (struct envelope head; take(&head, sizeof head) && head.size <= input_size;) {
        g_autofree struct envelope *record = g_malloc(sizeof head + head.size);
        struct python_stack *stack = (void *)(record + 1);

        *record = head;
        take(record + 1, head.size);
        if (head.type == RECORD_STACK && !restore(stack, head.size))
            continue;
        python_stacks_define(stacks, record);
        if (head.type != RECORD_STACK)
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
    input = bytes;
    input_size = size;
    sink->begin(sink, &(struct trace_origin){.host = "", .command = ""});
    const unsigned nested = read_records(stacks, sink);
    sink->end(sink, NULL);
    sink->free(sink);
    python_stacks_free(stacks);
    return nested;
}

int LLVMFuzzerInitialize(G_GNUC_UNUSED int *argc, G_GNUC_UNUSED char ***argv)
{
    g_autofree char *path = g_build_filename(g_getenv("FUZZ_RING"), "python", NULL);
    g_autofree char *real = NULL;
    size_t size;

    /* Or the fuzzer would never reach the dicts. */
    g_assert(g_file_get_contents(path, &real, &size, NULL) && run(real, size));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    run(bytes, size);
    return 0;
}
