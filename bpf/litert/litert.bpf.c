/* The LiteRT adapter: a span for each run of a compiled model, each invocation of a subgraph and
 * each operator, with the inputs as they are at entry and the outputs as they are at exit.
 * Operators, and XNNPACK's too, are probed where their loop calls them. */
#include "common/contents.bpf.h"
#include "common/libstdcxx.bpf.h"
#include "common/spans.bpf.h"
#include "common/text.bpf.h"

#include "litert/litert.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1024);
    __type(key, uint32_t);
    __type(value, struct tt_litert_file);
} tt_litert_files SEC(".maps");

/* LiteRtRankedTensorType, from LiteRT's public C headers. */
struct ranked_type {
    uint32_t element;
    uint32_t rank : 7;
    int32_t dimensions[8]; /* strides follow, but LiteRT itself takes host memory to be packed */
};

#define ALLOCATED_READ_ONLY 1
#define ALLOCATED_NOT_ON_CPU 8
#define OPTIONAL_TENSOR UINT32_MAX
#define MAX_OPERANDS (1 << 16) /* more would mean that a count was misread */

/* One side of a call: an array of buffers, or of indices into a subgraph's tensors. */
struct side {
    struct tt_litert_layout layout;
    struct litert_call call;
    uint64_t array;
    uint64_t tensors; /* of a subgraph */
    uint32_t tensor_count;
    bool of_subgraph, of_operator, of_delegate;
};

/* All that would not fit on the stack. */
struct tt_litert_thread {
    struct side side;
    struct litert_tensor tensor;
    struct tflite_node node;
    struct tflite_registration registration;
    char name[LITERT_MAX_NAME], type[LITERT_MAX_NAME];
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct tt_litert_thread);
} tt_litert_threads SEC(".maps");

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
                               &side->layout);
    const uint32_t index = read_u32(side->array + place * sizeof index);
    const uint64_t address = side->tensors + index * sizeof(struct tflite_tensor);

    if (index >= side->tensor_count) {
        tensor->is_omitted = side->of_operator && index == OPTIONAL_TENSOR;
        return 0;
    }
    tensor->is_omitted = side->of_delegate &&
                         read_u32(TFLITE_MEMBER(address, allocation_type)) == ALLOCATED_READ_ONLY;
    return tensor->is_omitted ? 0 : describe_tflite_tensor(tensor, address);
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
    const struct tt_litert_layout *layout = &side->layout;

    side->call.unknown_layout =
        !layout->buffer_memory || !layout->buffer_type || !layout->buffer_address;
    set_array(side, array, count);
}

/* False unless a subgraph is there. */
static __noinline bool find_subgraph(struct side *side, uint64_t subgraph)
{
    struct subgraph_head head;

    read_target(&head, sizeof head, subgraph);
    side->of_subgraph = true;
    side->tensors = head.context.tensors;
    side->tensor_count = head.context.tensor_count;
    return is_subgraph(&head, subgraph);
}

static __noinline void find_tensors(struct side *side, uint64_t subgraph, uint32_t member)
{
    struct std_vector indices;

    read_target(&indices, sizeof indices, subgraph + member);
    side->call.unknown_layout = !member || !find_subgraph(side, subgraph);
    set_array(side, indices.begin, (indices.end - indices.begin) / sizeof(int32_t));
}

/* For a TfLiteIntArray, which is a count and the numbers. */
static __always_inline void find_operands(struct side *side, uint64_t array)
{
    const uint32_t count = read_u32(array);

    side->of_operator = true;
    side->call.unknown_layout |= count > MAX_OPERANDS;
    set_array(side, array + sizeof count, count);
}

static __noinline void find_name(struct tt_litert_thread *thread, uint64_t address)
{
    struct std_string name;

    read_any_string(&name, address);
    const uint64_t size = AT_MOST(name.size, LITERT_MAX_NAME);
    read_target(thread->name, size, name.text);
    thread->side.call.name_size = size;
}

static __always_inline void find_signature(struct tt_litert_thread *thread, uint64_t model,
                                           uint64_t index)
{
    const uint32_t member = thread->side.layout.model_signatures;
    struct std_vector keys;

    thread->side.call.index = index;
    if (member && read_target(&keys, sizeof keys, model + member) &&
        index < (keys.end - keys.begin) / sizeof(uint64_t))
        find_name(thread, read_u64(keys.begin + index * sizeof(uint64_t)));
}

/* A model gives names only to tensors, so an operator has that of its first output, as in LiteRT's
 * profiler. A delegate stands for many operators, and has none. */
static __noinline void name_operator(struct tt_litert_thread *thread)
{
    struct side *side = &thread->side;
    const uint32_t output = read_u32(thread->node.outputs + sizeof(uint32_t));
    const uint64_t tensor = side->tensors + output * sizeof(struct tflite_tensor);

    if (thread->registration.custom_name)
        side->call.type_size =
            read_text(thread->type, sizeof thread->type, thread->registration.custom_name);
    if (!side->of_delegate && read_u32(thread->node.outputs) && output < side->tensor_count)
        side->call.name_size =
            read_text(thread->name, sizeof thread->name, read_u64(TFLITE_MEMBER(tensor, name)));
}

/* Gives the operator's components, or 0 unless a node is there whose registration has this target.
 * An external registration leads to a target of its own. */
static __noinline uint64_t read_operator(struct tt_litert_thread *thread,
                                         const struct tt_litert_file *file, uint64_t node,
                                         uint64_t target)
{
    const struct tflite_registration *registration = &thread->registration;

    if (!read_target(&thread->node, sizeof thread->node, node) ||
        !read_target(&thread->registration, sizeof *registration, node + sizeof thread->node) ||
        (target && target != registration->invoke && !registration->external))
        return 0;
    thread->side.call.code = registration->code;
    thread->side.of_delegate = thread->node.delegate != 0;
    return file->operators.components[AT_MOST(registration->code, LITERT_MAX_CODES - 1)];
}

static __always_inline uint32_t payload_size(const struct litert_call *call)
{
    return sizeof *call + call->count * sizeof(struct litert_tensor) + call->name_size +
           call->type_size;
}

struct writing {
    struct record *record;
    struct tt_litert_thread *thread;
};

static long write_tensor(uint32_t place, struct writing *writing)
{
    struct litert_tensor *tensor = &writing->thread->tensor;

    describe(tensor, &writing->thread->side, place);
    record_put(writing->record, sizeof(struct litert_call) + place * sizeof *tensor, tensor,
               sizeof *tensor);
    return 0;
}

static __always_inline void submit_side(struct record *record, struct tt_litert_thread *thread)
{
    struct litert_call *call = &thread->side.call;

    record_put(record, 0, call, sizeof *call);
    bpf_loop(call->count, write_tensor, &(struct writing){record, thread}, 0);
    const uint32_t type_at = payload_size(call) - call->type_size;
    put_text(record, type_at - call->name_size, thread->name, call->name_size, LITERT_MAX_NAME);
    put_text(record, type_at, thread->type, call->type_size, LITERT_MAX_NAME);
    record_submit(record);
}

struct sending {
    const struct hit *hit;
    struct tt_litert_thread *thread;
    struct tt_view *view;
};

static long send_tensor(uint32_t place, struct sending *sending)
{
    struct litert_tensor *tensor = &sending->thread->tensor;
    struct tt_view *view = sending->view;

    view->data = describe(tensor, &sending->thread->side, place);
    view->dtype = litert_dtype(tensor->element);
    view->element_size = tt_dtype_size(view->dtype);
    view->rank = tensor->rank;
    view->strided = false;
    for (int axis = 0; axis < TT_MAX_RANK; axis++)
        view->shape[axis] = tensor->shape[axis];
    if (tensor->memory == LITERT_MEMORY_HOST && tensor->rank >= 0)
        contents_send(sending->hit, place + 1);
    return 0;
}

static __always_inline void send_contents(const struct hit *hit, struct tt_litert_thread *thread)
{
    struct sending sending = {hit, thread, contents_view(hit, TT_KIND_EXEC)};

    if (sending.view && thread->side.call.settled)
        bpf_loop(thread->side.call.count, send_tensor, &sending, 0);
}

/* True for the subgraph that a compiled model's run invokes, which would repeat the run's event. */
static __always_inline bool repeats_enclosing_run(const struct hit *hit)
{
    const struct tt_frame *outer = hit->stack ? top_frame(hit->stack) : NULL;

    return hit->site.function == LITERT_INVOKE && outer && outer->source == hit->site.source &&
           outer->function < LITERT_INVOKE;
}

/* Where the stack pointer will be in the operator's function, which is how its frame is known. */
static __always_inline uint64_t callee_stack_pointer(const struct pt_regs *regs)
{
    return STACK_POINTER(regs) - sizeof(uint64_t);
}

/* These three push a frame, and describe the call if that is selected.
 *
 * Subgraph::Invoke(this), or
 * LiteRtRunCompiledModel(model, signature, input_count, inputs, output_count, outputs, ...). */
static __always_inline struct tt_frame *
enter_graph(const struct hit *hit, const struct pt_regs *regs, struct tt_litert_thread *thread)
{
    const struct tt_litert_layout *layout = &thread->side.layout;
    const bool repeats = repeats_enclosing_run(hit);
    struct tt_frame *frame = span_push(hit, regs, TT_KIND_EXEC, TT_GRAPH);
    const uint64_t first = ARG1(regs);

    if (frame && repeats)
        frame->state = FRAME_SILENT;
    if (!frame || frame->state == FRAME_SILENT)
        return NULL;
    if (frame->function == LITERT_INVOKE) {
        frame->saved[0] = first;
        find_tensors(&thread->side, first, layout->subgraph_inputs);
        if (layout->subgraph_name)
            find_name(thread, first + layout->subgraph_name);
    } else {
        frame->saved[0] = ARG6(regs);
        frame->saved[1] = ARG5(regs);
        find_buffers(&thread->side, ARG4(regs), ARG3(regs));
        find_signature(thread, first, ARG2(regs));
    }
    return frame;
}

static __always_inline struct tt_frame *
push_operator(const struct hit *hit, const struct pt_regs *regs, uint64_t components)
{
    struct tt_frame *frame = span_push(hit, regs, TT_KIND_EXEC, components ?: TT_OTHER);

    if (frame)
        frame->stack_pointer = callee_stack_pointer(regs);
    return frame && frame->state != FRAME_SILENT ? frame : NULL;
}

/* invoke(context, node), or invoke(data, context, node) for some external registrations. */
static __always_inline struct tt_frame *enter_operator(const struct hit *hit,
                                                       const struct pt_regs *regs,
                                                       struct tt_litert_thread *thread,
                                                       const struct tt_litert_file *file)
{
    const uint64_t context_at = offsetof(struct subgraph_head, context);
    const uint64_t target =
        hit->site.result == NO_RESULT_REGISTER ? 0 : register_at(regs, hit->site.result);
    uint64_t subgraph = ARG1(regs) - context_at, node = ARG2(regs), third = ARG3(regs);
    struct side *side = &thread->side;

    barrier_var(third); /* the verifier allows no choice between pointers into the registers */
    if (!find_subgraph(side, subgraph)) {
        subgraph = node - context_at;
        node = find_subgraph(side, subgraph) ? third : 0;
    }
    const uint64_t components = read_operator(thread, file, node, target);
    struct tt_frame *frame = push_operator(hit, regs, components);

    side->call.unknown_layout = !components;
    if (!frame || !components)
        return frame;
    frame->saved[0] = subgraph;
    frame->saved[1] = thread->node.outputs;
    find_operands(side, thread->node.inputs);
    name_operator(thread);
    return frame;
}

/* xnn_run_operator_with_index(operator, node's index, ...). */
static __always_inline struct tt_frame *enter_xnnpack(const struct hit *hit,
                                                      const struct pt_regs *regs,
                                                      struct litert_call *call,
                                                      const struct xnnpack_layout *layout)
{
    call->index = ARG2(regs);
    call->code = read_u32(ARG1(regs) + layout->type_at);
    const struct xnnpack_type *type = &layout->types[AT_MOST(call->code, XNNPACK_MAX_TYPES - 1)];
    if (type->variant_at)
        call->variant = read_u32(ARG1(regs) + type->variant_at);
    return push_operator(hit, regs, type->components);
}

static __always_inline void enter(const struct hit *hit, const struct pt_regs *regs,
                                  struct tt_litert_thread *thread,
                                  const struct tt_litert_file *file)
{
    struct litert_call *call = &thread->side.call;
    struct tt_frame *frame = hit->site.function == LITERT_XNNPACK
                                 ? enter_xnnpack(hit, regs, call, &file->operators.xnnpack)
                             : hit->site.function == LITERT_OPERATOR
                                 ? enter_operator(hit, regs, thread, file)
                                 : enter_graph(hit, regs, thread);
    struct record record;

    if (!frame)
        return;
    call->settled = true;
    send_contents(hit, thread);
    if (span_reserve_open(&record, hit, frame, payload_size(call)))
        submit_side(&record, thread);
    span_start(frame);
}

static __always_inline void leave(const struct hit *hit, const struct pt_regs *regs,
                                  struct tt_litert_thread *thread)
{
    const struct tt_frame *frame = hit->site.function >= LITERT_OPERATOR
                                       ? span_pop_exactly(hit, callee_stack_pointer(regs))
                                       : span_pop(hit, regs);
    const uint32_t status = register_at(regs, hit->site.result);
    struct side *side = &thread->side;
    struct record record;

    if (!frame || frame->state == FRAME_SILENT)
        return;
    if (frame->function == LITERT_INVOKE)
        find_tensors(side, frame->saved[0], side->layout.subgraph_outputs);
    else if (frame->function < LITERT_INVOKE)
        find_buffers(side, frame->saved[0], frame->saved[1]);
    else if (frame->saved[0] && find_subgraph(side, frame->saved[0]))
        find_operands(side, frame->saved[1]);
    side->call.settled = !status && frame->function != LITERT_RUN_ASYNC;
    if (frame->state == FRAME_SENT)
        send_contents(hit, thread);
    if (span_reserve_close(&record, hit, frame, status, payload_size(&side->call)))
        submit_side(&record, thread);
}

PROBE int tt_litert(struct pt_regs *regs)
{
    struct hit hit;

    if (!hit_init(&hit, regs) || !condition_holds(regs, hit.site.condition))
        return 0;
    const struct tt_litert_file *file =
        bpf_map_lookup_elem(&tt_litert_files, &(uint32_t){hit.site.source});
    struct tt_litert_thread *thread = bpf_task_storage_get(
        &tt_litert_threads, bpf_get_current_task_btf(), NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

    if (!file || !thread) {
        count_lost(&hit, hit.site.role == SITE_ENTRY);
        return 0;
    }
    thread->side = (struct side){.layout = file->layout};
    if (hit.site.role == SITE_ENTRY)
        enter(&hit, regs, thread, file);
    else
        leave(&hit, regs, thread);
    return 0;
}
