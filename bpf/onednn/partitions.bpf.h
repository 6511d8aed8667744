/* The graph API: the compiling and the executing of a partition. Both functions take (object,
 * other, input count, inputs, output count, outputs). */
#pragma once

#include "common/libstdcxx.bpf.h"
#include "common/spans.bpf.h"

#include "onednn/elements.bpf.h"

#define SHARED_POINTER_BYTES 16

struct tt_onednn_graph {
    struct envelope envelope;
    struct onednn_partition partition;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct tt_onednn_graph);
} tt_onednn_graph SEC(".maps");

struct partition_walk {
    const struct hit *hit;
    const struct tt_onednn_layout *layout;
    struct onednn_partition *partition;
    uint64_t list;  /* of pointers to tensors or operations */
    uint32_t first; /* the place of the list's first tensor in the record */
};

static __always_inline uint64_t listed_tensor(const struct partition_walk *walk, uint32_t index)
{
    return read_u64(walk->list + index * sizeof(uint64_t));
}

/* A compile is given descriptions, and an execution tensors that hold one. */
static long copy_tensor(uint32_t index, struct partition_walk *walk)
{
    const uint32_t offset =
        walk->hit->site.function == ONEDNN_COMPILE ? 0 : walk->layout->graph.tensor_description;

    read_target(&walk->partition->tensors[AT_MOST(walk->first + index, ONEDNN_MAX_PORTS - 1)],
                sizeof(struct logical_tensor), listed_tensor(walk, index) + offset);
    return 0;
}

static long copy_name(uint32_t index, struct partition_walk *walk)
{
    const uint64_t operation = read_u64(walk->list + index * SHARED_POINTER_BYTES);
    char *name = walk->partition->names[AT_MOST(index, ONEDNN_MAX_OPERATIONS - 1)];
    struct std_string string;

    read_string(&string, operation + walk->layout->graph.operation_name, false);
    const uint64_t size = AT_MOST(string.size, ONEDNN_MAX_NAME - 1);
    read_target(name, size, string.text);
    name[size] = 0;
    walk->partition->cut |= size < string.size;
    return 0;
}

static __always_inline uint32_t engine_kind_of(const struct tt_onednn_layout *layout,
                                               uint64_t tensor)
{
    uint64_t engine = read_u64(tensor + layout->graph.tensor_engine);

    if (layout->graph.engine_impl)
        engine = read_u64(engine + layout->graph.engine_impl);
    return layout->graph.engine_kind ? read_u32(engine + layout->graph.engine_kind) : 0;
}

static long offer_tensor(uint32_t index, struct partition_walk *walk)
{
    const struct tt_onednn_layout *layout = walk->layout;
    const uint64_t tensor = listed_tensor(walk, index);
    const uint64_t description = tensor + layout->graph.tensor_description;
    struct tt_view *view = contents_view(walk->hit, TT_KIND_EXEC);

    if (!view || engine_kind_of(layout, tensor) != ENGINE_CPU ||
        read_u32(description + offsetof(struct logical_tensor, layout_type)) != LAYOUT_STRIDED ||
        !view_set_type(view, read_u32(description + offsetof(struct logical_tensor, data_type))))
        return 0;
    view->data = read_u64(tensor + layout->graph.tensor_data);
    view->rank = read_u32(description + offsetof(struct logical_tensor, rank));
    view->strided = true;
    read_target(view->shape, sizeof view->shape,
                description + offsetof(struct logical_tensor, dims));
    read_target(view->strides, sizeof view->strides,
                description + offsetof(struct logical_tensor, strides));
    contents_send(walk->hit, index + 1);
    walk->partition->offered |= 1U << index % ONEDNN_MAX_PORTS;
    return 0;
}

static __always_inline void offer_tensors(const struct hit *hit,
                                          const struct tt_onednn_layout *layout,
                                          struct onednn_partition *partition, uint64_t list,
                                          uint32_t count)
{
    struct partition_walk walk = {hit, layout, partition, .list = list};

    partition->offered = 0;
    if (wants_elements() && hit->site.function != ONEDNN_COMPILE)
        bpf_loop(count, offer_tensor, &walk, 0);
}

static __always_inline void copy_identity(struct partition_walk *walk, uint64_t source)
{
    const typeof(walk->layout->graph) *graph = &walk->layout->graph;
    struct onednn_partition *partition = walk->partition;
    const uint64_t impl = graph->partition_impl ? read_u64(source + graph->partition_impl) : 0;

    read_target(partition->head, sizeof partition->head, impl ? source : 0);
    read_target(partition->impl_head, sizeof partition->impl_head, impl);
    walk->list = read_u64(impl + graph->impl_operations);
    const uint64_t end = read_u64(impl + graph->impl_operations + sizeof(uint64_t));
    const uint64_t count = graph->operation_name ? (end - walk->list) / SHARED_POINTER_BYTES : 0;
    partition->operation_count = AT_MOST(count, ONEDNN_MAX_OPERATIONS);
    partition->cut |= count > ONEDNN_MAX_OPERATIONS;
    bpf_loop(partition->operation_count, copy_name, walk, 0);
}

static __always_inline struct tt_onednn_graph *graph_draft(void)
{
    return bpf_task_storage_get(&tt_onednn_graph, bpf_get_current_task_btf(), NULL,
                                BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __noinline void copy_partition(const struct hit *hit, const struct pt_regs *regs,
                                      const struct tt_onednn_layout *layout,
                                      struct onednn_partition *partition)
{
    const bool is_compile = hit->site.function == ONEDNN_COMPILE;
    const uint64_t object = ARG1(regs), outputs = ARG6(regs);
    const uint64_t input_count = ARG3(regs), output_count = ARG5(regs);
    struct partition_walk walk = {hit, layout, partition, .list = ARG4(regs)};

    partition->output_count = AT_MOST(output_count, ONEDNN_MAX_OUTPUTS);
    partition->input_count = AT_MOST(input_count, ONEDNN_MAX_PORTS - ONEDNN_MAX_OUTPUTS);
    partition->cut = partition->input_count < input_count || partition->output_count < output_count;
    partition->engine_kind = is_compile ? 0 : engine_kind_of(layout, read_u64(outputs));
    bpf_loop(partition->input_count, copy_tensor, &walk, 0);
    walk.list = outputs;
    walk.first = partition->input_count;
    bpf_loop(partition->output_count, copy_tensor, &walk, 0);
    copy_identity(&walk, object + (is_compile ? 0 : layout->graph.compiled_source));
}

static __always_inline void enter_partition(const struct hit *hit, const struct pt_regs *regs,
                                            const struct tt_onednn_layout *layout,
                                            struct tt_frame *frame)
{
    struct tt_onednn_graph *draft = graph_draft();

    if (!draft)
        return;
    struct onednn_partition *partition = &draft->partition;
    copy_partition(hit, regs, layout, partition);
    frame->saved[0] = ARG6(regs);
    frame->saved[1] = partition->output_count;
    offer_tensors(hit, layout, partition, ARG4(regs), partition->input_count);
    span_send(hit, frame, RECORD_OPEN, &draft->envelope,
              offsetof(struct onednn_partition, tensors) +
                  (partition->input_count + partition->output_count) * sizeof *partition->tensors,
              sizeof *partition);
}

/* The payload of this close is `offered` alone, for the outputs. False if nothing was sent. */
static __always_inline bool leave_partition(const struct hit *hit,
                                            const struct tt_onednn_layout *layout,
                                            struct tt_frame *frame)
{
    struct tt_onednn_graph *draft = graph_draft();

    if (!draft)
        return false;
    offer_tensors(hit, layout, &draft->partition, frame->saved[0], frame->saved[1]);
    span_send(hit, frame, RECORD_CLOSE, &draft->envelope, sizeof draft->partition.offered,
              sizeof draft->partition.offered);
    return true;
}
