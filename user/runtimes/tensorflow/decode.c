#include "runtimes/tensorflow/decode.h"

#include "runtimes/tensorflow/operators.h"
#include "tensorflow/tensorflow.h"

/* By the numbers of types.proto, which saved models depend on. */
/* clang-format off */
static const char *const dtypes[] = {
    "?", "f32", "f64", "i32", "u8", "i16", "i8", "string", "c64", "i64", "bool", "qint8", "quint8",
    "qint32", "bf16", "qint16", "quint16", "u16", "c128", "f16", "resource", "variant", "u32",
    "u64", "f8_e5m2", "f8_e4m3", "f8_e4m3fnuz", "f8_e4m3b11fnuz", "f8_e5m2fnuz", "i4", "u4", "i2",
    "u2", "f4_e2m1"};
/* clang-format on */

static void add_tensor(struct event *event, enum tensor_role role, const struct tf_tensor *sent)
{
    struct tensor *tensor =
        event_add_tensor(event, role, dtypes[sent->code < G_N_ELEMENTS(dtypes) ? sent->code : 0]);

    event->cut |= sent->rank > TT_MAX_RANK;
    if (sent->rank > TT_MAX_RANK)
        return;
    tensor->rank = sent->rank;
    memcpy(tensor->shape, sent->shape, sent->rank * sizeof *tensor->shape);
}

static void add_tensors(struct event *event, enum tensor_role role, const struct tf_tensors *sent,
                        size_t size)
{
    const size_t head = offsetof(struct tf_tensors, items);

    if (size < head)
        return;
    for (size_t i = 0; i < MIN((size - head) / sizeof *sent->items, TF_MAX_TENSORS); i++)
        add_tensor(event, role, &sent->items[i]);
    event->cut |= sent->is_cut != 0;
    event->inputs_cut |= sent->is_cut && role == TENSOR_IN;
}

static void open_span(struct event *event, enum tf_function function, const struct tf_node *node,
                      size_t size)
{
    const bool is_kernel = function <= TF_ASYNC_KERNEL;

    event->kind = TT_KIND_EXEC;
    event->engine = "cpu";
    event->name = TF_RUN_NAME;
    event->components = TT_GRAPH;
    if (size < sizeof *node)
        return;
    if (is_kernel) {
        event->name = event_keep_text(event, node->type.text, sizeof node->type.text);
        event->components = node_components(type_table_families(&tf_operators), &node->type);
    }
    if (*node->name)
        event_add_text(event, is_kernel ? NODE_KEY : FUNCTION_KEY,
                       event_keep_text(event, node->name, sizeof node->name));
    if (function == TF_ASYNC_KERNEL)
        event_add_int(event, "async", 1);
    event->cut = node->is_cut != 0;
    add_tensors(event, TENSOR_IN, (const void *)(node + 1), size - sizeof *node);
}

void tf_decode(G_GNUC_UNUSED struct source *source, const struct envelope *envelope,
               const void *payload, struct event *event)
{
    if (envelope->type != RECORD_CLOSE) {
        open_span(event, envelope->function, payload, envelope->size);
        return;
    }
    event->status = envelope->call.result ? STATUS_FAILED : STATUS_OK;
    add_tensors(event, TENSOR_OUT, payload, envelope->size);
    tf_add_flops(event);
}
