/* RunMat's own lines. Its events come through the probes, from the crate in tools/runmat. */
#include "base/text.h"
#include "decode/runtime.h"

#include <string.h>

static void append_number(GString *out, const struct event *event, const char *key)
{
    g_string_append_printf(out, " %s=", key);
    text_append_signed(out, event_int(event, key, 0));
}

static void append_last_text(GString *out, const char *key, const char *text)
{
    g_string_append_printf(out, " %s=", key);
    text_append_escaped(out, text);
    g_string_append_c(out, '\n');
}

static void append_shape(GString *out, const struct tensor *tensor)
{
    g_string_append(out, " shape=[");
    for (int i = 0; i < tensor->rank; i++) {
        g_string_append(out, i ? ", " : "");
        text_append_signed(out, tensor->shape[i]);
    }
    g_string_append(out, tensor->rank == UNKNOWN_RANK ? "...]\n" : "]\n");
}

/* Up to three lines, in the VM's order. */
static void append_variable(GString *out, const struct event *event)
{
    const char *start = strcmp(event->name, "store") == 0 ? "[vm] StoreVar" : "[vm] LoadVar";
    const char *value = event_text(event, VALUE_TEXT_KEY);
    const struct tensor *tensor = event->tensor_count ? event->tensors : NULL;
    const bool on_gpu = tensor && strcmp(tensor->device, "cpu") != 0;

    if (tensor && event->var_forms & VAR_FORM_VARS) {
        g_string_append(out, start);
        append_number(out, event, VAR_KEY);
        g_string_append(out, on_gpu ? " GpuTensor" : " Tensor");
        append_shape(out, tensor);
    }
    if (value) {
        g_string_append_printf(out, "%s value", start);
        append_number(out, event, "pc");
        append_number(out, event, VAR_KEY);
        append_last_text(out, "value", value);
    }
    if (tensor && event->var_forms & VAR_FORM_INDEX) {
        g_string_append_printf(out, "%s %stensor", start, on_gpu ? "GPU " : "");
        append_number(out, event, "pc");
        append_number(out, event, VAR_KEY);
        append_shape(out, tensor);
    }
}

static void append_call(GString *out, const struct event *event)
{
    const char *instruction = event_text(event, "instruction"), *top = event_text(event, "top");

    g_string_append(out, "[vm] ");
    text_append_escaped(out, instruction ? instruction : "CallBuiltin");
    append_number(out, event, "pc");
    g_string_append(out, " name=");
    text_append_escaped(out, event->name);
    append_number(out, event, "argc");
    append_number(out, event, "stack_len");
    append_last_text(out, "top", top ? top : "...");
}

static bool native(GString *out, const struct event *event,
                   G_GNUC_UNUSED const struct line_style *style, G_GNUC_UNUSED bool first)
{
    const size_t before = out->len;

    if (event->kind == TT_KIND_VAR)
        append_variable(out, event);
    else if (event->kind == TT_KIND_CALL)
        append_call(out, event);
    return out->len > before;
}

const struct runtime runmat_runtime = {
    .name = "runmat",
    .native = native,
};
