/* The ONNX Runtime adapter.
 *
 * A run is a call of InferenceSession::Run(). A node is the virtual call of its kernel's Compute()
 * inside ExecuteKernel(), whose own exit is too late: by then the node's context is gone. */
#include "onnxruntime/onnxruntime.h"
#include "common/contents.bpf.h"
#include "common/libstdcxx.bpf.h"
#include "common/spans.bpf.h"

#define PAGE_MASK 4095
#define MAX_ARGUMENTS (1 << 16) /* more would mean that a count was misread */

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

/* Describes the value at this position, and gives the address of its tensor or 0. A global
 * function, so that the verifier checks it once. */
__noinline uint64_t ort_add_value(struct tt_ort_thread *thread, const struct ort_layout *layout,
                                  uint64_t position)
{
    if (!thread || !layout)
        return 0;
    const int64_t index = thread->indices[AT_MOST(position, ORT_MAX_TENSORS - 1)];
    struct ort_value value;

    if (index < 0 || !read_target(&value, sizeof value, thread->values + index * sizeof value) ||
        !value.object || !value.type)
        return 0;
    struct ort_tensor *tensor =
        &thread->tensors.items[AT_MOST(thread->count++, ORT_MAX_TENSORS - 1)];
    *tensor = (struct ort_tensor){.rank = UINT8_MAX, .slot = position + 1};
    if (read_u32(value.type + layout->type_kind) != layout->tensor_kind)
        return 0;

    const uint64_t rank = read_u64(value.object + layout->tensor.rank);
    if (rank <= TT_MAX_RANK &&
        read_target(tensor->shape, AT_MOST(rank * sizeof(int64_t), sizeof tensor->shape),
                    read_u64(value.object + layout->tensor.dimensions)))
        tensor->rank = rank;
    tensor->code =
        read_u32(read_u64(value.object + layout->tensor.element_type) + layout->element_code);
    read_target(&tensor->is_on_device, 1, value.object + layout->tensor.device);
    return value.object;
}

/* Fills in the thread's view from the last tensor that was added. */
__noinline int ort_view_tensor(struct tt_ort_thread *thread, const struct ort_layout *layout,
                               uint64_t object)
{
    struct tt_copier *copier = thread_copier(0);

    if (!thread || !layout || !copier)
        return false;
    const struct ort_tensor *tensor =
        &thread->tensors.items[AT_MOST(thread->count - 1, ORT_MAX_TENSORS - 1)];
    struct tt_view *view = &copier->view;

    view->data =
        read_u64(object + layout->tensor.data[0]) + read_u64(object + layout->tensor.data[1]);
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
    const uint64_t object = ort_add_value(probe->thread, layout, position);

    if (object && (tt_fixed_filter.value_kinds || tt_fixed_filter.find) &&
        probe->thread->is_asked && ort_view_tensor(probe->thread, layout, object))
        contents_send(&probe->hit, position + 1);
    return 0;
}

/* Describes the values that the thread's `values` and `indices` name. Gives the size of
 * `tensors`. */
static __always_inline uint32_t gather_values(struct probe *probe, uint64_t count)
{
    struct tt_ort_thread *thread = probe->thread;

    thread->count = 0;
    thread->tensors.is_cut = count > ORT_MAX_TENSORS;
    thread->is_asked = contents_view(&probe->hit, TT_KIND_EXEC) != NULL;
    bpf_loop(count < ORT_MAX_TENSORS ? count : ORT_MAX_TENSORS, add_value, probe, 0);
    return offsetof(struct ort_tensors, items) + thread->count * sizeof(struct ort_tensor);
}

static __always_inline uint64_t inlined_items(uint64_t address)
{
    struct ort_inlined_vector vector;

    read_target(&vector, sizeof vector, address);
    return vector.tag & 1 ? vector.heap : address + offsetof(struct ort_inlined_vector, heap);
}

/* These two set the thread's `values` and `indices`, and give how many there are. */
static __noinline uint64_t locate_arguments(const struct probe *probe, uint64_t context,
                                            uint64_t node, enum direction direction)
{
    const struct ort_layout *layout = &probe->library->layout;
    struct tt_ort_thread *thread = probe->thread;
    const uint64_t frame = read_u64(context + layout->context.frame);
    const uint64_t first = read_u32(context + layout->context.first_index[direction]);
    struct std_vector arguments;

    read_target(&arguments, sizeof arguments, node + layout->node.arguments[direction]);
    const uint64_t count = (arguments.end - arguments.begin) / sizeof(uint64_t);
    const uint64_t indices =
        inlined_items(read_u64(frame + layout->frame.index_table) + layout->indices);

    thread->values = inlined_items(frame + layout->frame.values);
    return read_target(thread->indices, AT_MOST(count * sizeof(int32_t), sizeof thread->indices),
                       indices + first * sizeof(int32_t))
               ? count
               : 0;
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

/* Gives the address of the context's node, or 0 if no context is there. */
static __noinline uint64_t read_node(const struct probe *probe, uint64_t context)
{
    const struct ort_layout *layout = &probe->library->layout;
    struct ort_node *copy = &probe->thread->node;
    const uint64_t kernel = read_u64(context + layout->context.kernel);
    const uint64_t node = read_u64(read_u64(kernel + layout->kernel_info) + layout->info_node);
    struct std_string type, name;

    if ((read_u64(context) ^ probe->library->context_vtable) & PAGE_MASK ||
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

/* The indices of a node's implicit inputs lie between those of its inputs and its outputs. */
static __always_inline uint32_t count_all_inputs(const struct ort_layout *layout, uint64_t context)
{
    return read_u32(context + layout->context.first_index[OUTPUTS]) -
           read_u32(context + layout->context.first_index[INPUTS]);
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
                  ort_components(&probe->library->families, &thread->node.type));
    if (!frame)
        return;
    frame->stack_pointer = callee_stack_pointer(regs);
    if (frame->state == FRAME_SILENT)
        return;
    frame->saved[0] = node;
    const uint64_t count = locate_arguments(probe, context, node, INPUTS);
    const uint32_t size = gather_values(probe, count);
    thread->node.has_implicit_inputs = count_all_inputs(&probe->library->layout, context) > count;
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
    const uint64_t context = local_address(regs, &library->context);
    send_close(probe, frame, locate_arguments(probe, context, frame->saved[0], OUTPUTS), status);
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
    const bool is_sound = arguments.input_count == name_count && name_count < MAX_ARGUMENTS;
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
