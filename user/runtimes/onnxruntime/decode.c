#include "runtimes/onnxruntime/decode.h"

#include "onnxruntime/onnxruntime.h"
#include "runtimes/onnxruntime/flops.h"
#include "runtimes/onnxruntime/operators.h"

/* Those that tensortrace.h has no number for. */
static const char *const other_dtypes[] = {
    [ORT_NO_TENSOR] = "object",
    [8] = "string",
    [18] = "f8_e4m3fnuz",
    [20] = "f8_e5m2fnuz",
    [21] = "u4",
    [22] = "i4",
    [23] = "f4_e2m1",
    [24] = "f8_e8m0",
    [25] = "u2",
    [26] = "i2",
};

static const char *dtype_of(uint8_t code)
{
    return code < G_N_ELEMENTS(other_dtypes) && other_dtypes[code] ? other_dtypes[code]
                                                                   : dtype_name(ort_dtype(code));
}

static void add_tensor(struct event *event, enum tensor_role role, const struct ort_tensor *sent)
{
    struct tensor *tensor = event_add_tensor(event, role, dtype_of(sent->code));

    tensor->slot = sent->slot;
    if (sent->is_on_device)
        tensor->device = event->engine = "gpu";
    event->cut |= sent->rank > TT_MAX_RANK && sent->code != ORT_NO_TENSOR;
    if (sent->rank > TT_MAX_RANK)
        return;
    tensor->rank = sent->rank;
    memcpy(tensor->shape, sent->shape, sent->rank * sizeof *sent->shape);
}

static void add_tensors(struct event *event, enum tensor_role role, const struct ort_tensors *sent,
                        size_t size)
{
    const size_t head = offsetof(struct ort_tensors, items);

    if (size < head)
        return;
    for (size_t i = 0; i < MIN((size - head) / sizeof *sent->items, ORT_MAX_TENSORS); i++)
        add_tensor(event, role, &sent->items[i]);
    event->cut |= sent->is_cut != 0;
    event->inputs_cut |= sent->is_cut && role == TENSOR_IN;
}

static void open_node(struct event *event, const struct ort_node *node, size_t size)
{
    if (size < sizeof *node)
        return;
    event->name = event_keep_text(event, node->type.text, sizeof node->type.text);
    event->components = node_components(type_table_families(&ort_operators), &node->type);
    event->cut = node->is_cut;
    event->inputs_cut = node->has_implicit_inputs;
    if (*node->name)
        event_add_text(event, NODE_KEY, event_keep_text(event, node->name, sizeof node->name));
    add_tensors(event, TENSOR_IN, (const void *)(node + 1), size - sizeof *node);
}

void ort_decode(G_GNUC_UNUSED struct source *source, const struct envelope *envelope,
                const void *payload, struct event *event)
{
    if (envelope->type == RECORD_CLOSE) {
        event->status = envelope->call.result ? STATUS_FAILED : STATUS_OK;
        add_tensors(event, TENSOR_OUT, payload, envelope->size);
        ort_add_flops(event);
        return;
    }
    event->kind = TT_KIND_EXEC;
    event->engine = "cpu";
    event->name = ORT_RUN_NAME;
    event->components = TT_GRAPH;
    if (envelope->function == ORT_NODE)
        open_node(event, payload, envelope->size);
    else
        add_tensors(event, TENSOR_IN, payload, envelope->size);
}
