#include "runtimes/ggml/node.h"

#include "runtimes/ggml/operations.h"

#include <string.h>

/* Up to here a double counts exactly. */
#define MAX_AMOUNT 0x1p53

/* A stride that is not a whole number of blocks has no measure in elements, and none is shown. */
static void set_strides(struct tensor *tensor, const struct ggml_tensor_head *head,
                        const struct element_type *type)
{
    int64_t strides[GGML_MAX_DIMS];

    for (int i = 0; i < tensor->rank; i++) {
        if (head->nb[i] % type->block_bytes)
            return;
        strides[tensor->rank - 1 - i] =
            (int64_t)(head->nb[i] / type->block_bytes * (i ? type->block_elements : 1));
    }
    tensor_set_strides(tensor, strides);
}

/* Of a tensor's four dimensions, outer ones of length 1 do not count, as in ggml_n_dims(). */
static void add_tensor(struct event *event, enum tensor_role role,
                       const struct numbering *numbering, const struct ggml_tensor_info *info,
                       const char *device)
{
    const struct ggml_tensor_head *head = &info->head;
    const struct element_type *type = numbering_type(numbering, head->type);
    struct tensor *tensor = event_add_tensor(event, role, type ? type->name : "?");

    tensor->device = device;
    /* A device's tensor needs a nonzero slot, for --values to say that its contents are there. */
    tensor->slot = strcmp(device, "cpu") == 0 ? info->slot : 1;
    tensor->rank = GGML_MAX_DIMS;
    while (tensor->rank > 1 && head->ne[tensor->rank - 1] == 1)
        tensor->rank--;
    for (int i = 0; i < tensor->rank; i++)
        tensor->shape[tensor->rank - 1 - i] = head->ne[i];
    if (type)
        set_strides(tensor, head, type);
}

static size_t name_length(const struct ggml_tensor_info *tensor)
{
    return strnlen(tensor->name, sizeof tensor->name);
}

static void add_name(struct event *event, const char *key, const struct ggml_tensor_info *tensor)
{
    if (*tensor->name)
        event_add_text(event, key, event_keep(event, tensor->name, name_length(tensor)));
}

static void add_input_names(struct event *event, const struct ggml_tensor_info *inputs,
                            unsigned count)
{
    char names[(GGML_MAX_SOURCES + 1) * (sizeof inputs->name + 1)], *end = names;

    for (unsigned i = 0; i < count; i++) {
        if (i)
            *end++ = ',';
        end = mempcpy(end, inputs[i].name, name_length(&inputs[i]));
    }
    event_add_text(event, "inputs", event_keep(event, names, end - names))->lengthy = true;
}

static void add_amount(struct event *event, const char *key, double amount)
{
    if (amount > 0 && amount <= MAX_AMOUNT)
        event_add_int(event, key, (int64_t)amount);
}

static void add_flops(struct event *event, const struct numbering *numbering,
                      const struct ggml_tensor_info *tensors, unsigned input_count)
{
    const double flops = operation_flops(event->name, tensors, input_count, &tensors[input_count]);
    double bytes = 0;

    add_amount(event, FLOPS_KEY, flops);
    /* Which experts' weights are read depends on the routing. */
    if (flops <= 0 || strcmp(event->name, "MUL_MAT_ID") == 0)
        return;
    for (unsigned i = 0; i <= input_count; i++) {
        const struct element_type *type = numbering_type(numbering, tensors[i].head.type);
        if (!type)
            return;
        bytes +=
            element_count(&tensors[i]) / (double)type->block_elements * (double)type->block_bytes;
    }
    add_amount(event, BYTES_KEY, bytes);
}

void node_describe(struct event *event, const struct numbering *numbering,
                   const struct envelope *envelope, const struct ggml_tensor_info *infos,
                   const char *device)
{
    const unsigned count = envelope->size / sizeof *infos;
    const unsigned node_count = envelope->function == GGML_FUSED_NODE ? 2 : 1;

    if (count < node_count)
        return;
    const unsigned input_count = count - node_count;
    const struct ggml_tensor_info *first = &infos[input_count], *node = &infos[count - 1];
    event->components = ggml_components(&numbering->for_kernel, first->head.op);
    event->name = numbering_operation(numbering, &node->head);
    for (unsigned i = 0; i < input_count; i++)
        add_tensor(event, TENSOR_IN, numbering, &infos[i], device);
    add_tensor(event, TENSOR_OUT, numbering, node, device);
    /* The second input of a copy only names its destination. */
    if (input_count == 2 && strcmp(event->name, "CPY") == 0) {
        event->tensors[1].blank = true;
        event->tensors[1].slot = 0;
    }
    add_name(event, NODE_KEY, node);
    add_input_names(event, infos, input_count);
    if (first == node) {
        add_flops(event, numbering, infos, input_count);
        return;
    }
    g_autofree char *name =
        g_strconcat(numbering_operation(numbering, &first->head), "+", event->name, NULL);
    event->name = event_keep(event, name, strlen(name));
    add_name(event, "fused", first);
}
