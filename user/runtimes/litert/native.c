#include "runtimes/litert/native.h"

#include "base/text.h"
#include "event/elements.h"
#include "event/values.h"

#define PREFIX "TensorBuffer: "

static void append_type(GString *out, const char *lead, int64_t number, const char *name)
{
    g_string_append(out, lead);
    if (number >= 0)
        text_append_signed(out, number);
    else
        text_append_escaped(out, name);
    g_string_append_c(out, ']');
}

static void append_shape(GString *out, const struct tensor *tensor)
{
    g_string_append(out, " shape=(");
    for (int i = 0; i < tensor->rank; i++) {
        g_string_append(out, i ? ", " : "");
        text_append_signed(out, tensor->shape[i]);
    }
    g_string_append_c(out, ')');
}

static void append_host_tensor(GString *out, const struct tensor *tensor)
{
    g_string_append(out, PREFIX);
    if (tensor->contents.state == CONTENTS_COPIED)
        values_append(out, tensor, VALUES_SPACED);
    else if (tensor->contents.state == CONTENTS_NONE)
        g_string_append(out, "[...]");
    else
        g_string_append_printf(out, "[tensor in host memory, %s]", values_absence(tensor));
    append_shape(out, tensor);
}

void litert_append_buffer(GString *out, const struct tensor *tensor, int64_t buffer_type,
                          int64_t element_type)
{
    const enum contents_state obstacle = elements_obstacle(tensor);

    if (obstacle == CONTENTS_ON_DEVICE)
        append_type(out, PREFIX "[tensor in non-host memory type=", buffer_type, tensor->device);
    else if (tensor->rank == UNKNOWN_RANK)
        g_string_append(out, PREFIX "[tensor in host memory of tensor type=Unknown]");
    else if (obstacle == CONTENTS_UNKNOWN_TYPE) /* LiteRT gives this one no prefix */
        append_type(out, "[tensor in host memory of type=", element_type, tensor->dtype);
    else
        append_host_tensor(out, tensor);
    g_string_append_c(out, '\n');
}

bool litert_native_dump(GString *out, const struct event *event,
                        G_GNUC_UNUSED const struct line_style *style, G_GNUC_UNUSED bool first)
{
    if (event->kind != TT_KIND_TENSOR)
        return false;
    for (unsigned i = 0; i < event->tensor_count; i++)
        litert_append_buffer(out, &event->tensors[i], -1, -1);
    return event->tensor_count;
}
