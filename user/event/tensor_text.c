#include "event/tensor_text.h"

#include "base/text.h"

/* Compares by hand, as strcmp() would take a twentieth of the time to write a line. */
static bool is_host(const char *device)
{
    return device[0] == 'c' && device[1] == 'p' && device[2] == 'u' && !device[3];
}

static void append_tensor(GString *out, const struct tensor *tensor)
{
    if (tensor->role == TENSOR_IN)
        text_append(out, "in:");
    else
        text_append(out, "out:");
    text_append_escaped(out, tensor->dtype);
    text_append(out, ":");
    if (tensor->rank > 0)
        text_append_dims(out, tensor->shape, tensor->rank, 'x');
    else
        g_string_append(out, tensor->rank == 0 ? "scalar" : "?");
    if (tensor->strided) {
        g_string_append_c(out, '/');
        text_append_dims(out, tensor->strides, tensor->rank, 'x');
    }
    if (!is_host(tensor->device)) {
        g_string_append_c(out, '@');
        text_append_escaped(out, tensor->device);
    }
}

void tensors_append_text(GString *out, const struct event *event)
{
    for (unsigned i = 0; i < event->tensor_count; i++) {
        if (i)
            text_append(out, " ");
        append_tensor(out, &event->tensors[i]);
    }
}
