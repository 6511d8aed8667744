#include "runtimes/litert/buffers.h"

#include "runtimes/litert/native.h"

#include <string.h>

/* The element types that tensortrace.h has no name for. */
static const char *const other_elements[] = {
    [5] = "string", [14] = "resource", [15] = "variant", [18] = "i4", [20] = "i2", [21] = "u4"};

static const char *element_name(uint32_t element)
{
    if (element < G_N_ELEMENTS(other_elements) && other_elements[element])
        return other_elements[element];
    return dtype_name(litert_dtype(element));
}

static int64_t other_element_number(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(other_elements); i++)
        if (g_strcmp0(other_elements[i], name) == 0)
            return i;
    return -1;
}

static const char *memory_name(uint32_t memory)
{
    static const struct {
        uint32_t first, last;
        const char *name;
    } families[] = {{1, 1, "cpu"},     {2, 2, "ahwb"},     {3, 3, "ion"},       {4, 4, "dmabuf"},
                    {5, 5, "fastrpc"}, {6, 7, "opengl"},   {10, 19, "opencl"},  {20, 29, "webgpu"},
                    {30, 39, "metal"}, {40, 49, "vulkan"}, {100, 199, "custom"}};

    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        if (memory >= families[i].first && memory <= families[i].last)
            return families[i].name;
    return "unknown";
}

static int64_t memory_of(const struct attribute *buffer_types, unsigned tensor)
{
    const bool listed =
        buffer_types && buffer_types->type == ATTRIBUTE_INTS && tensor < buffer_types->count;

    return listed ? buffer_types->integers[tensor] : LITERT_MEMORY_HOST;
}

static void extend_buffer_types(struct event *event, const struct litert_tensor *added,
                                unsigned first)
{
    const struct attribute *so_far = event_attribute(event, "buffer_types");
    const struct attribute before = so_far ? *so_far : (struct attribute){0};

    event_remove_attribute(event, "buffer_types");
    int64_t *types = event_add_ints(event, "buffer_types", event->tensor_count);
    for (unsigned i = 0; i < first; i++)
        types[i] = memory_of(&before, i);
    for (unsigned i = first; i < event->tensor_count; added++)
        if (!added->is_omitted)
            types[i++] = added->memory;
}

void litert_add_tensors(struct event *event, enum tensor_role role,
                        const struct litert_tensor *tensors, unsigned count, bool settled)
{
    const unsigned first = event->tensor_count;

    for (unsigned i = 0; i < count; i++) {
        if (tensors[i].is_omitted)
            continue;
        struct tensor *tensor = event_add_tensor(event, role, element_name(tensors[i].element));
        tensor->rank = tensors[i].rank;
        for (int axis = 0; axis < tensor->rank; axis++)
            tensor->shape[axis] = tensors[i].shape[axis];
        tensor->slot = settled ? i + 1 : 0;
        if (tensors[i].memory != LITERT_MEMORY_HOST)
            event->engine = tensor->device = memory_name(tensors[i].memory);
    }
    if (strcmp(event->engine, "cpu") != 0)
        extend_buffer_types(event, tensors, first);
}

bool litert_native(GString *out, const struct event *event,
                   G_GNUC_UNUSED const struct line_style *style, G_GNUC_UNUSED bool first)
{
    const struct attribute *buffer_types = event_attribute(event, "buffer_types");
    bool has_contents = false;

    for (unsigned i = 0; i < event->tensor_count; i++)
        has_contents |= event->tensors[i].contents.state != CONTENTS_NONE;
    if (!has_contents || event->kind != TT_KIND_EXEC || !(event->components & TT_GRAPH) ||
        event->status != STATUS_OK)
        return false;
    for (unsigned i = 0; i < event->tensor_count; i++)
        litert_append_buffer(out, &event->tensors[i], memory_of(buffer_types, i),
                             other_element_number(event->tensors[i].dtype));
    return true;
}
