/* The LiteRT adapter: a span for each run of a compiled model and each invocation of a subgraph,
 * with the inputs as they are at entry and the outputs as they are at exit. */
#include "common/contents.bpf.h"
#include "common/libstdcxx.bpf.h"
#include "common/spans.bpf.h"

#include "litert/litert.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1024);
    __type(key, uint32_t);
    __type(value, struct tt_litert_layout);
} tt_litert_files SEC(".maps");

/* LiteRtRankedTensorType and TfLiteTensor, from LiteRT's public C headers. */
struct ranked_type {
    uint32_t element;
    uint32_t rank : 7;
    int32_t dimensions[8]; /* strides follow, but LiteRT itself takes host memory to be packed */
};

struct tflite_tensor {
    uint32_t element;
    uint64_t data, dims, quantization_parameters;
    uint32_t allocation_type;
    uint64_t bytes, allocation, name, delegate;
    int32_t buffer_handle;
    bool data_is_stale;
    uint64_t rest[4];
};

#define ALLOCATED_NOT_ON_CPU 8

/* How a tflite::Subgraph begins. Its TfLiteContext repeats the vector and points back at it. */
struct subgraph_head {
    uint64_t vtable;
    struct std_vector tensors;
    uint64_t capacity, state;
    struct {
        uint64_t tensor_count, get_execution_plan, tensors, subgraph;
    } context;
};

/* One side of a call: an array of buffers, or of indices into a subgraph's tensors. */
struct side {
    const struct tt_litert_layout *layout;
    struct litert_call call;
    uint64_t array;
    uint64_t name;
    uint64_t tensors; /* of a subgraph */
    uint32_t tensor_count;
    bool of_subgraph;
};

/* Describes a buffer and gives the address of its contents, as do the next two functions. */
static __noinline uint64_t describe_buffer(struct litert_tensor *tensor, uint64_t buffer,
                                           const struct tt_litert_layout *layout)
{
    struct ranked_type type;

    if (!read_target(&type, sizeof type, buffer + layout->buffer_type) ||
        type.element > UINT8_MAX || type.rank * sizeof(int32_t) > sizeof type.dimensions)
        return 0;
    tensor->element = type.element;
    tensor->memory = read_u32(buffer + layout->buffer_memory);
    tensor->rank = type.rank;
    __builtin_memcpy(tensor->shape, type.dimensions, sizeof type.dimensions);
    return read_u64(buffer + layout->buffer_address);
}

#define TFLITE_MEMBER(address, member) ((address) + offsetof(struct tflite_tensor, member))

/* Member by member, since the whole would overflow the stack. */
static __noinline uint64_t describe_tflite_tensor(struct litert_tensor *tensor, uint64_t address)
{
    const uint64_t dims = read_u64(TFLITE_MEMBER(address, dims));
    uint32_t rank;

    tensor->element = read_u32(TFLITE_MEMBER(address, element));
    if ((uint8_t)read_u32(TFLITE_MEMBER(address, data_is_stale)) ||
        read_u32(TFLITE_MEMBER(address, allocation_type)) == ALLOCATED_NOT_ON_CPU)
        tensor->memory = LITERT_MEMORY_UNKNOWN;
    if (!read_target(&rank, sizeof rank, dims))
        return 0;
    const uint64_t size = (uint64_t)rank * sizeof(int32_t);
    if (size <= sizeof tensor->shape &&
        read_target(tensor->shape, AT_MOST(size, sizeof tensor->shape), dims + sizeof rank))
        tensor->rank = rank;
    return read_u64(TFLITE_MEMBER(address, data));
}

static __always_inline uint64_t describe(struct litert_tensor *tensor, const struct side *side,
                                         uint32_t place)
{
    *tensor = (struct litert_tensor){.rank = -1, .memory = LITERT_MEMORY_HOST};
    if (!side->of_subgraph)
        return describe_buffer(tensor, read_u64(side->array + place * sizeof(uint64_t)),
                               side->layout);
    const uint32_t index = read_u32(side->array + place * sizeof index);
    if (index >= side->tensor_count)
        return 0;
    return describe_tflite_tensor(tensor, side->tensors + index * sizeof(struct tflite_tensor));
}

static __always_inline void set_array(struct side *side, uint64_t array, uint64_t count)
{
    if (side->call.unknown_layout)
        return;
    side->array = array;
    side->call.cut = count > LITERT_MAX_BUFFERS;
    side->call.count = side->call.cut ? LITERT_MAX_BUFFERS : count;
}

static __always_inline void find_buffers(struct side *side, uint64_t array, uint64_t count)
{
    const struct tt_litert_layout *layout = side->layout;

    side->call.unknown_layout =
        !layout->buffer_memory || !layout->buffer_type || !layout->buffer_address;
    set_array(side, array, count);
}

static __noinline void find_tensors(struct side *side, uint64_t subgraph, uint32_t member)
{
    struct subgraph_head head;
    struct std_vector indices;

    read_target(&head, sizeof head, subgraph);
    read_target(&indices, sizeof indices, subgraph + member);
    side->of_subgraph = true;
    side->tensors = head.tensors.begin;
    side->tensor_count = head.context.tensor_count;
    side->call.unknown_layout =
        !member || head.context.subgraph != subgraph || head.context.tensors != side->tensors ||
        head.tensors.end - side->tensors != side->tensor_count * sizeof(struct tflite_tensor);
    set_array(side, indices.begin, (indices.end - indices.begin) / sizeof(int32_t));
}

static __noinline void find_name(struct side *side, uint64_t address)
{
    struct std_string name;

    read_any_string(&name, address);
    side->name = name.text;
    side->call.name_size = name.size < LITERT_MAX_NAME ? name.size : LITERT_MAX_NAME;
}

static __always_inline void find_signature(struct side *side, uint64_t model, uint64_t index)
{
    struct std_vector keys;

    side->call.signature = index;
    if (side->layout->model_signatures &&
        read_target(&keys, sizeof keys, model + side->layout->model_signatures) &&
        index < (keys.end - keys.begin) / sizeof(uint64_t))
        find_name(side, read_u64(keys.begin + index * sizeof(uint64_t)));
}

static __always_inline uint32_t payload_size(const struct litert_call *call)
{
    return sizeof *call + call->count * sizeof(struct litert_tensor) + call->name_size;
}

struct writing {
    struct record *record;
    const struct side *side;
};

static long write_tensor(uint32_t place, struct writing *writing)
{
    struct litert_tensor tensor;

    describe(&tensor, writing->side, place);
    record_put(writing->record, sizeof(struct litert_call) + place * sizeof tensor, &tensor,
               sizeof tensor);
    return 0;
}

static __always_inline void write_side(struct record *record, struct side *side)
{
    struct litert_call *call = &side->call;

    record_put(record, 0, call, sizeof *call);
    bpf_loop(call->count, write_tensor, &(struct writing){record, side}, 0);
    record_copy(record, payload_size(call) - call->name_size, side->name, call->name_size,
                LITERT_MAX_NAME);
}

struct sending {
    const struct hit *hit;
    const struct side *side;
    struct tt_view *view;
};

static long send_tensor(uint32_t place, struct sending *sending)
{
    struct tt_view *view = sending->view;
    struct litert_tensor tensor;

    view->data = describe(&tensor, sending->side, place);
    view->dtype = litert_dtype(tensor.element);
    view->element_size = tt_dtype_size(view->dtype);
    view->rank = tensor.rank;
    view->strided = false;
    for (int axis = 0; axis < TT_MAX_RANK; axis++)
        view->shape[axis] = tensor.shape[axis];
    if (tensor.memory == LITERT_MEMORY_HOST && tensor.rank >= 0)
        contents_send(sending->hit, place + 1);
    return 0;
}

static __always_inline void send_contents(const struct hit *hit, const struct side *side)
{
    struct sending sending = {hit, side, contents_view(hit, TT_KIND_EXEC)};

    if (sending.view && side->call.settled)
        bpf_loop(side->call.count, send_tensor, &sending, 0);
}

/* True for the subgraph that a compiled model's run invokes, which would repeat the run's event. */
static __always_inline bool repeats_enclosing_run(const struct hit *hit)
{
    struct tt_stack *stack = hit->site.function == LITERT_INVOKE ? thread_stack(0) : NULL;
    const struct tt_frame *outer = stack ? top_frame(stack) : NULL;

    return outer && outer->source == hit->site.source && outer->function != LITERT_INVOKE;
}

/* Subgraph::Invoke(this), or
 * LiteRtRunCompiledModel(model, signature, input_count, inputs, output_count, outputs, ...). */
static __always_inline void enter(const struct hit *hit, const struct pt_regs *regs,
                                  struct side *side)
{
    const struct tt_litert_layout *layout = side->layout;
    const bool repeats = repeats_enclosing_run(hit);
    struct tt_frame *frame = span_push(hit, regs, TT_KIND_EXEC, TT_GRAPH);
    const uint64_t first = ARG1(regs);
    struct record record;

    if (frame && repeats)
        frame->state = FRAME_SILENT;
    if (!frame || frame->state == FRAME_SILENT)
        return;
    if (frame->function == LITERT_INVOKE) {
        frame->saved[0] = first;
        find_tensors(side, first, layout->subgraph_inputs);
        if (layout->subgraph_name)
            find_name(side, first + layout->subgraph_name);
    } else {
        frame->saved[0] = ARG6(regs);
        frame->saved[1] = ARG5(regs);
        find_buffers(side, ARG4(regs), ARG3(regs));
        find_signature(side, first, ARG2(regs));
    }
    side->call.settled = true;
    send_contents(hit, side);
    if (span_reserve_open(&record, hit, frame, payload_size(&side->call))) {
        write_side(&record, side);
        record_submit(&record);
    }
    span_start(frame);
}

static __always_inline void leave(const struct hit *hit, const struct pt_regs *regs,
                                  struct side *side)
{
    const struct tt_frame *frame = span_pop(hit, regs);
    const uint32_t status = register_at(regs, hit->site.result);
    struct record record;

    if (!frame || frame->state == FRAME_SILENT)
        return;
    if (frame->function == LITERT_INVOKE)
        find_tensors(side, frame->saved[0], side->layout->subgraph_outputs);
    else
        find_buffers(side, frame->saved[0], frame->saved[1]);
    side->call.settled = !status && frame->function != LITERT_RUN_ASYNC;
    if (frame->state == FRAME_SENT)
        send_contents(hit, side);
    if (span_reserve_close(&record, hit, frame, status, payload_size(&side->call))) {
        write_side(&record, side);
        record_submit(&record);
    }
}

PROBE int tt_litert(struct pt_regs *regs)
{
    struct hit hit;

    if (!hit_init(&hit, regs) || !condition_holds(regs, hit.site.condition))
        return 0;
    const uint32_t source = hit.site.source;
    struct side side = {.layout = bpf_map_lookup_elem(&tt_litert_files, &source)};
    if (!side.layout)
        return 0;
    if (hit.site.role == SITE_ENTRY)
        enter(&hit, regs, &side);
    else
        leave(&hit, regs, &side);
    return 0;
}
