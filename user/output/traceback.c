#include "output/traceback.h"

#include "base/text.h"

void traceback_append_frames(GString *out, const GArray *stack)
{
    for (unsigned i = stack->len; i-- > 0;) {
        const struct stack_frame *frame = stack_frame_at(stack, i);
        text_append_escaped(g_string_append(out, "  File \""), frame->file);
        g_string_append_printf(out, "\", line %u, in ", frame->line);
        text_append_escaped(out, frame->function);
        g_string_append_c(out, '\n');
    }
}

static void append_part(GString *out, const char *before, const char *text)
{
    if (text && *text)
        text_append_escaped(g_string_append(out, before), text);
}

void traceback_append(GString *out, const struct event *finding)
{
    const struct context *context = finding->context;

    if (!context)
        return;
    const char *grad_fn = context->texts[CONTEXT_GRAD_FN];
    if (context->stack->len)
        g_string_append_printf(out, "Traceback%s (most recent call last):\n",
                               *grad_fn ? " of the forward pass" : "");
    traceback_append_frames(out, context->stack);
    text_append_escaped(out, finding->name);
    append_part(out, " made ", event_text(finding, FOUND_KEY));
    append_part(out, " in ", grad_fn);
    append_part(out, ", in module ", event_context_text(finding, CONTEXT_MODULE));
    g_string_append(out, context->stack->len ? "\n\n" : "; its forward pass was not traced\n\n");
}
