/* Turns the records of torch.compile into events. */
#include "decode/python_text.h"
#include "runtimes/inductor/library.h"
#include "runtimes/torch/tensors.h"

static char *decode_text(const struct inductor_text *text)
{
    const struct python_text bounded = {.size = MIN(text->size, sizeof text->characters),
                                        .width = text->width};

    return python_decode_text(&bounded, text->characters);
}

static const char *keep(struct event *event, const char *text)
{
    return event_keep(event, text, strlen(text));
}

static void add_function(const struct inductor_function *function, struct event *event)
{
    g_autofree char *name = decode_text(&function->name), *file = decode_text(&function->file);
    g_autofree char *line = g_strdup_printf("%s:%d", file, function->first_line);

    if (!*name)
        return;
    event_add_text(event, FUNCTION_KEY, keep(event, name));
    event_add_text(event, DEFINED_KEY, keep(event, line));
}

/* BPF sends no contents of a function's arguments: the operations inside have them. */
static void add_arguments(const char *tensors, size_t size, struct event *event)
{
    torch_decode_tensors(tensors, size, TENSOR_IN, 0, event);
    for (unsigned i = 0; i < event->tensor_count; i++)
        event->tensors[i].slot = 0;
}

static void name_region(const struct inductor_function *function, struct event *event)
{
    const size_t length = strnlen(function->label, sizeof function->label);

    event->kind = TT_KIND_EXEC;
    event->components = TT_GRAPH;
    event->name = length ? event_keep(event, function->label, length) : "Torch-Compiled Region";
}

static void name_compile(const struct inductor_function *function, struct event *event)
{
    event->kind = TT_KIND_COMPILE;
    event->components = TT_COMPILE;
    event->name = function->is_backward ? "backward" : event_text(event, FUNCTION_KEY) ?: "?";
    event->spans_windows = event->runs_operations = true;
}

/* A guard's text may go on with a comment that quotes the user's code. Each note repeats the last,
 * with a higher count. */
static void note_recompile(const struct inductor_recompile *recompile, struct event *event)
{
    g_autofree char *reason = decode_text(&recompile->reason);
    char *comment = strstr(reason, "  #");

    if (comment)
        *comment = '\0';
    event_remove_attribute(event, RECOMPILE_KEY);
    event_remove_attribute(event, REASON_KEY);
    event_add_int(event, RECOMPILE_KEY, recompile->refusals);
    if (*reason)
        event_add_text(event, REASON_KEY, keep(event, g_strchomp(reason)));
}

/* For a compile that was seen only as it ended. Without a function, it began before the trace. */
static void mention_late_compile(const struct source *source, struct event *event)
{
    if (!event_attribute(event, FUNCTION_KEY))
        event->cut = true;
    else
        notice_once("%s: only the compiles of functions that succeed are traced, and without "
                    "--python their operations count as work: this version does not time them",
                    source->file->path);
}

static void decode_kernel(const struct inductor_library *library, const struct envelope *envelope,
                          const char *tensors, size_t size, struct event *event)
{
    event->kind = TT_KIND_EXEC;
    event->components = TT_KERNEL;
    event->name = library->kernel_name;
    torch_decode_tensors(tensors, size, envelope->type == RECORD_OPEN ? TENSOR_IN : TENSOR_OUT, 0,
                         event);
}

void inductor_decode(struct source *source, const struct envelope *envelope, const void *payload,
                     struct event *event)
{
    const struct torch_call *call = payload;
    const struct inductor_function *function = (const void *)(call + 1);
    const size_t size = envelope->size - sizeof *call;

    if (envelope->type == RECORD_NOTE) {
        note_recompile(payload, event);
        return;
    }
    if (envelope->type != RECORD_CLOSE)
        event->engine = "cpu";
    event->cut |= call->cut != 0;
    event->inputs_cut |= envelope->type != RECORD_CLOSE && call->cut & CUT_TENSORS;
    if (envelope->function == INDUCTOR_KERNEL) {
        decode_kernel(source->state, envelope, (const char *)(call + 1), size, event);
    } else if (size >= sizeof *function) {
        add_function(function, event);
        add_arguments((const char *)(function + 1), size - sizeof *function, event);
        (envelope->type == RECORD_BEGIN ? name_compile : name_region)(function, event);
        inductor_mention_regions(source);
    }
    if (envelope->function == INDUCTOR_NEW_CACHE_ENTRY) {
        mention_late_compile(source, event);
    }
}
