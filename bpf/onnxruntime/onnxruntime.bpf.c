/* The ONNX Runtime adapter.
 *
 * A run is a call of InferenceSession::Run(). A node is the virtual call of its kernel's Compute()
 * inside ExecuteKernel(), whose own exit is too late: by then the node's context is gone.
 *
 * Most of the cost is in the number of copies from the target, so objects are copied whole. */
#include "onnxruntime/onnxruntime.h"
#include "common/abseil.bpf.h"
#include "common/contents.bpf.h"
#include "common/libstdcxx.bpf.h"
#include "common/spans.bpf.h"

#define PAGE_MASK 4095
#define COUNT_BITS 8 /* beside an address, in one word */
#define MAX_ARGUMENTS ((1 << COUNT_BITS) - 1)
#define MAX_RUN_INPUTS (1 << 16) /* more would mean that the count was misread */

enum direction { INPUTS, OUTPUTS };

/* By source id. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1024);
    __type(key, uint32_t);
    __type(value, struct tt_ort_library);
} tt_ort_files SEC(".maps");

struct tt_ort_thread {
    uint64_t values;   /* the address of an array of struct ort_value */
    uint32_t count;    /* of tensors in the record */
    uint32_t is_asked; /* their elements are wanted, and the thread's view is ready */
    int32_t indices[ORT_MAX_TENSORS];
    uint64_t tensor_type, element_type; /* the last that were read for this record, */
    uint64_t code;                      /* and what the second said */
    uint8_t copy[ORT_MAX_COPY + sizeof(int64_t[TT_MAX_RANK])]; /* of a context or a tensor */
    struct envelope envelope; /* from here on, a node's open record as it goes into the ring */
    union {
        struct ort_node node;
        struct {
            char unused[sizeof(struct ort_node) - sizeof(struct envelope)];
            struct envelope bare_envelope; /* and from here on, any other */
        };
    };
    struct ort_tensors tensors;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct tt_ort_thread);
} tt_ort_threads SEC(".maps");

struct probe {
    struct hit hit;
    const struct tt_ort_library *library;
    struct tt_ort_thread *thread;
};

#define COPIED(type, thread, offset) (*(type *)((thread)->copy + AT_MOST(offset, ORT_MAX_COPY)))

static __always_inline bool copy_object(struct tt_ort_thread *thread, uint64_t address,
                                        uint32_t size)
{
    return read_target(thread->copy, AT_MOST(size, ORT_MAX_COPY), address);
}

/* A few dimensions lie in the tensor itself. */
static __always_inline bool copy_shape(struct tt_ort_thread *thread,
                                       const struct ort_layout *layout, uint64_t object,
                                       struct ort_tensor *tensor, uint64_t rank)
{
    const uint64_t address = COPIED(uint64_t, thread, layout->tensor.dimensions);
    const uint64_t size = rank * sizeof *tensor->shape, offset = address - object;

    if (offset >= layout->tensor.size || offset + size > layout->tensor.size)
        return read_target(tensor->shape, AT_MOST(size, sizeof tensor->shape), address);
    const int64_t *inside = &COPIED(int64_t, thread, offset);
    for (unsigned i = 0; i < TT_MAX_RANK; i++)
        tensor->shape[i] = inside[i];
    return true;
}

/* Describes the value at this position. True if it is a tensor, which is then in the thread's
 * `copy`. A global function, so that the verifier checks it once. */
__noinline int ort_add_value(struct tt_ort_thread *thread, const struct ort_layout *layout,
                             uint64_t position)
{
    if (!thread || !layout)
        return false;
    const int64_t index = thread->indices[AT_MOST(position, ORT_MAX_TENSORS - 1)];
    struct ort_value value;

    if (index < 0 || !read_target(&value, sizeof value, thread->values + index * sizeof value) ||
        !value.object || !value.type)
        return false;
    struct ort_tensor *tensor =
        &thread->tensors.items[AT_MOST(thread->count++, ORT_MAX_TENSORS - 1)];
    *tensor = (struct ort_tensor){.rank = UINT8_MAX, .slot = position + 1};
    if ((value.type != thread->tensor_type &&
         read_u32(value.type + layout->type_kind) != layout->tensor_kind) ||
        !copy_object(thread, value.object, layout->tensor.size))
        return false;
    thread->tensor_type = value.type;

    const uint64_t rank = COPIED(uint64_t, thread, layout->tensor.rank);
    const uint64_t element_type = COPIED(uint64_t, thread, layout->tensor.element_type);
    if (rank <= TT_MAX_RANK && copy_shape(thread, layout, value.object, tensor, rank))
        tensor->rank = rank;
    if (element_type != thread->element_type)
        thread->code = read_u32(element_type + layout->element_code);
    thread->element_type = element_type;
    tensor->code = thread->code;
    tensor->is_on_device = COPIED(uint8_t, thread, layout->tensor.device);
    return true;
}

/* Fills in the thread's view from the last tensor that was added. */
__noinline int ort_view_tensor(struct tt_ort_thread *thread, const struct ort_layout *layout)
{
    struct tt_copier *copier = thread_copier(0);

    if (!thread || !layout || !copier)
        return false;
    const struct ort_tensor *tensor =
        &thread->tensors.items[AT_MOST(thread->count - 1, ORT_MAX_TENSORS - 1)];
    struct tt_view *view = &copier->view;

    view->data = COPIED(uint64_t, thread, layout->tensor.data[0]) +
                 COPIED(uint64_t, thread, layout->tensor.data[1]);
    view->dtype = ort_dtype(tensor->code);
    view->element_size = tt_dtype_size(view->dtype);
    view->rank = tensor->rank;
    view->strided = false;
    __builtin_memcpy(view->shape, tensor->shape, sizeof view->shape);
    return view->element_size && !tensor->is_on_device && tensor->rank <= TT_MAX_RANK;
}

static long add_value(uint32_t position, const struct probe *probe)
{
    const struct ort_layout *layout = &probe->library->layout;

    if (ort_add_value(probe->thread, layout, position) &&
        (tt_fixed_filter.value_kinds || tt_fixed_filter.find) && probe->thread->is_asked &&
        ort_view_tensor(probe->thread, layout))
        contents_send(&probe->hit, position + 1);
    return 0;
}

/* Describes the values that the thread's `values` and `indices` name. Gives the size of
 * `tensors`. */
static __always_inline uint32_t gather_values(struct probe *probe, uint64_t count)
{
    struct tt_ort_thread *thread = probe->thread;

    thread->count = thread->tensor_type = thread->element_type = thread->code = 0;
    thread->tensors.is_cut = count > ORT_MAX_TENSORS;
    thread->is_asked = contents_view(&probe->hit, TT_KIND_EXEC) != NULL;
    bpf_loop(count < ORT_MAX_TENSORS ? count : ORT_MAX_TENSORS, add_value, probe, 0);
    return offsetof(struct ort_tensors, items) + thread->count * sizeof(struct ort_tensor);
}

/* These two set the thread's `values` and `indices`, and give how many there are. */
static __always_inline uint64_t locate_indexed(struct tt_ort_thread *thread, uint64_t values,
                                               uint64_t indices, uint64_t count)
{
    const uint64_t size = AT_MOST(count * sizeof *thread->indices, sizeof thread->indices);

    thread->values = values;
    return read_target(thread->indices, size, indices) ? count : 0;
}

static __always_inline uint64_t locate_array(struct tt_ort_thread *thread, uint64_t values,
                                             uint64_t count)
{
    thread->values = values;
    for (int i = 0; i < ORT_MAX_TENSORS; i++)
        thread->indices[i] = i;
    return count;
}

static __always_inline void send_close(struct probe *probe, struct tt_frame *frame, uint64_t count,
                                       bool failed)
{
    struct tt_ort_thread *thread = probe->thread;
    const uint32_t size = gather_values(probe, failed ? 0 : count);

    if (!span_settle(&probe->hit, frame))
        return;
    thread->bare_envelope = frame_envelope(&probe->hit, RECORD_CLOSE, frame, size);
    thread->bare_envelope.call.result = failed;
    record_send(&probe->hit, &thread->bare_envelope, sizeof thread->tensors, true);
}

static __always_inline uint64_t local_address(const struct pt_regs *regs,
                                              const struct ort_local *local)
{
    uint64_t stack_pointer = STACK_POINTER(regs), frame_pointer = FRAME_POINTER(regs);

    /* The verifier allows no choice between two pointers into the registers. */
    barrier_var(stack_pointer);
    barrier_var(frame_pointer);
    return (local->is_from_frame_pointer ? frame_pointer : stack_pointer) + local->offset;
}

/* Copies the context and its node's names. Gives the node's address, or 0 if no context is there.
 */
static __noinline uint64_t read_node(const struct probe *probe, uint64_t context)
{
    const struct ort_layout *layout = &probe->library->layout;
    struct tt_ort_thread *thread = probe->thread;
    struct ort_node *copy = &thread->node;
    struct std_string type, name;

    copy_object(thread, context, layout->context.size);
    const uint64_t kernel = COPIED(uint64_t, thread, layout->context.kernel);
    const uint64_t node = read_u64(read_u64(kernel + layout->kernel_info) + layout->info_node);

    if ((COPIED(uint64_t, thread, 0) ^ probe->library->context_vtable) & PAGE_MASK ||
        !read_string(&type, node + layout->node.type, false) ||
        !read_string(&name, node + layout->node.name, false))
        return 0;
    *copy = (struct ort_node){.is_cut = type.size > sizeof copy->type || name.size > TT_MAX_NAME};
    read_target(&copy->type, AT_MOST(type.size, sizeof copy->type), type.text);
    read_target(copy->name, AT_MOST(name.size, TT_MAX_NAME), name.text);
    return node;
}

/* Where the stack pointer will be in Compute(). With that, an exception unwinds the node's frame
 * when ExecuteKernel() catches it. */
static __always_inline uint64_t callee_stack_pointer(const struct pt_regs *regs)
{
    return STACK_POINTER(regs) - sizeof(uint64_t);
}

static __always_inline uint64_t count_arguments(const struct ort_layout *layout, uint64_t node,
                                                enum direction direction)
{
    struct std_vector arguments;

    read_target(&arguments, sizeof arguments, node + layout->node.arguments[direction]);
    return AT_MOST((arguments.end - arguments.begin) / sizeof(uint64_t), MAX_ARGUMENTS);
}

/* From the copy of the context, locates the node's inputs and gives their count. The span's frame
 * keeps where the outputs will be. The indices of implicit inputs lie between the two. */
static __noinline uint64_t locate_inputs(const struct probe *probe, uint64_t node,
                                         struct tt_frame *span)
{
    const struct ort_layout *layout = &probe->library->layout;
    struct tt_ort_thread *thread = probe->thread;
    const uint64_t frame = COPIED(uint64_t, thread, layout->context.frame);
    const uint64_t first_input = COPIED(uint32_t, thread, layout->context.first_index[INPUTS]);
    const uint64_t first_output = COPIED(uint32_t, thread, layout->context.first_index[OUTPUTS]);
    const uint64_t values = inlined_items(frame + layout->frame.values);
    const uint64_t indices =
        inlined_items(read_u64(frame + layout->frame.index_table) + layout->indices);
    const uint64_t count = count_arguments(layout, node, INPUTS);

    span->saved[0] = values << COUNT_BITS | count_arguments(layout, node, OUTPUTS);
    span->saved[1] = indices + first_output * sizeof(int32_t);
    thread->node.has_implicit_inputs = first_output - first_input > count;
    return locate_indexed(thread, values, indices + first_input * sizeof(int32_t), count);
}

static __always_inline void start_node(struct probe *probe, const struct pt_regs *regs)
{
    struct tt_ort_thread *thread = probe->thread;
    const uint64_t context = local_address(regs, &probe->library->context);
    const uint64_t node = read_node(probe, context);

    if (!node) {
        count_lost(&probe->hit, 1);
        return;
    }
    struct tt_frame *frame =
        span_push(&probe->hit, regs, TT_KIND_EXEC,
                  node_components(&probe->library->families, &thread->node.type));
    if (!frame)
        return;
    frame->stack_pointer = callee_stack_pointer(regs);
    if (frame->state == FRAME_SILENT)
        return;
    const uint32_t size = gather_values(probe, locate_inputs(probe, node, frame));
    span_send(&probe->hit, frame, RECORD_OPEN, &thread->envelope, sizeof thread->node + size,
              sizeof thread->node + sizeof thread->tensors);
    span_start(frame);
}

/* A Status is one pointer, which is null for success. */
static __always_inline void end_node(struct probe *probe, const struct pt_regs *regs)
{
    const struct tt_ort_library *library = probe->library;
    struct tt_frame *frame = span_pop_exactly(&probe->hit, callee_stack_pointer(regs));
    const uint8_t holder = probe->hit.site.result;

    if (!frame || frame->state == FRAME_SILENT)
        return;
    const uint64_t status = holder == NO_RESULT_REGISTER
                                ? read_u64(local_address(regs, &library->status))
                                : register_at(regs, holder);
    const uint64_t count = locate_indexed(probe->thread, frame->saved[0] >> COUNT_BITS,
                                          frame->saved[1], frame->saved[0] & MAX_ARGUMENTS);
    send_close(probe, frame, count, status);
}

/* What Run(options, input names, inputs, output names, &outputs, ...) takes on the stack. */
struct run_arguments {
    uint64_t input_count, inputs;
    uint64_t output_count;
};

/* No accessor tells of a function's arguments. So there are no tensors unless there are as many
 * names as values. */
static __always_inline void start_run(struct probe *probe, const struct pt_regs *regs)
{
    struct tt_ort_thread *thread = probe->thread;
    const uint64_t name_count = ARG4(regs), outputs = ARG6(regs);
    struct tt_frame *frame = span_push(&probe->hit, regs, TT_KIND_EXEC, TT_GRAPH);
    struct run_arguments arguments;

    if (!frame || frame->state == FRAME_SILENT)
        return;
    read_target(&arguments, sizeof arguments, STACK_ARGS(regs));
    const bool is_sound = arguments.input_count == name_count && name_count < MAX_RUN_INPUTS;
    frame->saved[0] = is_sound ? outputs : 0;
    frame->saved[1] = arguments.output_count;
    const uint32_t size =
        gather_values(probe, locate_array(thread, arguments.inputs, is_sound ? name_count : 0));
    thread->tensors.is_cut |= !is_sound;
    span_send(&probe->hit, frame, RECORD_OPEN, &thread->bare_envelope, size,
              sizeof thread->tensors);
    span_start(frame);
}

static __always_inline void end_run(struct probe *probe, const struct pt_regs *regs)
{
    struct tt_frame *frame = span_pop(&probe->hit, regs);
    struct std_vector outputs;

    if (!frame || frame->state == FRAME_SILENT)
        return;
    read_target(&outputs, sizeof outputs, frame->saved[0]);
    const uint64_t count = (outputs.end - outputs.begin) / sizeof(struct ort_value);
    send_close(probe, frame,
               locate_array(probe->thread, outputs.begin, count == frame->saved[1] ? count : 0),
               read_u64(register_at(regs, probe->hit.site.result)));
}

PROBE int tt_onnxruntime(struct pt_regs *regs)
{
    struct probe probe;

    if (!hit_init(&probe.hit, regs) || !condition_holds(regs, probe.hit.site.condition))
        return 0;
    const bool is_entry = probe.hit.site.role == SITE_ENTRY;

    probe.library = bpf_map_lookup_elem(&tt_ort_files, &(uint32_t){probe.hit.site.source});
    probe.thread = bpf_task_storage_get(&tt_ort_threads, bpf_get_current_task_btf(), NULL,
                                        BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!probe.library || !probe.thread)
        count_lost(&probe.hit, is_entry);
    else if (probe.hit.site.function == ORT_NODE)
        is_entry ? start_node(&probe, regs) : end_node(&probe, regs);
    else
        is_entry ? start_run(&probe, regs) : end_run(&probe, regs);
    return 0;
}
