/* The TensorFlow adapter. Eager operations and the nodes of graphs alike reach their kernels
 * through the device's Compute(). A run is a call of a function, or of a session. */
#include "tensorflow/tensorflow.h"
#include "common/abseil.bpf.h"
#include "common/libstdcxx.bpf.h"
#include "common/spans.bpf.h"

#define MAX_VALUES 4096 /* that are looked at: a function is given all of its variables */
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* By source id. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1024);
    __type(key, uint32_t);
    __type(value, struct tt_tf_library);
} tt_tf_files SEC(".maps");

struct tt_tf_thread {
    uint64_t values; /* the address of an array of struct tf_value */
    uint32_t count;  /* of tensors in the record */
    uint32_t omits_resources;
    struct tf_tensor_head head;
    struct envelope envelope; /* from here on, an open record as it goes into the ring */
    union {
        struct tf_node node;
        struct {
            char unused[sizeof(struct tf_node) - sizeof(struct envelope)];
            struct envelope closing_envelope; /* and from here on, a close */
        };
    };
    struct tf_tensors tensors;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct tt_tf_thread);
} tt_tf_threads SEC(".maps");

struct probe {
    struct hit hit;
    const struct tt_tf_library *library;
    struct tt_tf_thread *thread;
};

static __always_inline bool read_shape(struct tf_tensor *tensor, const struct tf_tensor_head *head)
{
    uint64_t product = 1;

    if (head->form == TF_SHAPE_16_BITS && head->rank <= COUNT_OF(head->short_dimensions))
        for (unsigned i = 0; i < COUNT_OF(head->short_dimensions); i++)
            tensor->shape[i] = head->short_dimensions[i];
    else if (head->form == TF_SHAPE_32_BITS && head->rank <= COUNT_OF(head->long_dimensions))
        for (unsigned i = 0; i < COUNT_OF(head->long_dimensions); i++)
            tensor->shape[i] = head->long_dimensions[i];
    else if (head->form != TF_SHAPE_ON_HEAP || head->rank > TT_MAX_RANK ||
             !read_target(tensor->shape,
                          AT_MOST(head->rank * sizeof(int64_t), sizeof tensor->shape),
                          inlined_items(head->heap)))
        return false;
    for (unsigned i = 0; i < TT_MAX_RANK && i < head->rank; i++)
        product *= tensor->shape[i];
    return product == head->element_count;
}

/* True if the record is full. A global function, so that the verifier checks it once. */
__noinline int tf_add_value(struct tt_tf_thread *thread, uint64_t position)
{
    if (!thread)
        return true;
    const uint64_t address = read_u64(thread->values + position * sizeof(struct tf_value) +
                                      offsetof(struct tf_value, tensor));

    if (!address || !read_target(&thread->head, sizeof thread->head, address) ||
        (thread->omits_resources && thread->head.code == TF_RESOURCE))
        return false;
    if (thread->count >= TF_MAX_TENSORS) {
        thread->tensors.is_cut = true;
        return true;
    }
    struct tf_tensor *tensor = &thread->tensors.items[AT_MOST(thread->count++, TF_MAX_TENSORS - 1)];
    tensor->code = thread->head.code;
    tensor->rank = read_shape(tensor, &thread->head) ? thread->head.rank : UINT8_MAX;
    return false;
}

static long add_value(uint32_t position, const struct probe *probe)
{
    return tf_add_value(probe->thread, position) ? 1 : 0;
}

/* Gives the size of the thread's `tensors`. */
static __always_inline uint32_t gather_values(struct probe *probe, uint64_t values, uint64_t count)
{
    struct tt_tf_thread *thread = probe->thread;

    thread->values = values;
    thread->count = 0;
    thread->omits_resources = probe->hit.site.function == TF_FUNCTION_RUN;
    thread->tensors.is_cut = count > MAX_VALUES;
    bpf_loop(count < MAX_VALUES ? count : MAX_VALUES, add_value, probe, 0);
    return offsetof(struct tf_tensors, items) + thread->count * sizeof(struct tf_tensor);
}

static __always_inline void open_span(struct probe *probe, struct tt_frame *frame, uint64_t values,
                                      uint64_t count)
{
    struct tt_tf_thread *thread = probe->thread;
    const uint32_t size = gather_values(probe, values, count);

    span_send(&probe->hit, frame, RECORD_OPEN, &thread->envelope, sizeof thread->node + size,
              sizeof thread->node + sizeof thread->tensors);
    span_start(frame);
}

static __always_inline void copy_name(struct tf_node *node, uint64_t text, uint64_t size)
{
    node->is_cut |= size > sizeof node->name;
    read_target(node->name, AT_MOST(size, sizeof node->name), text);
}

/* False unless the kernel's view of its name is one of the name in its definition. */
static __noinline bool read_kernel(const struct probe *probe, uint64_t kernel)
{
    const struct tf_layout *layout = &probe->library->layout;
    struct tf_node *node = &probe->thread->node;
    const uint64_t defined =
        read_u64(read_u64(kernel + layout->kernel.properties) + layout->defined_name);
    struct tf_names names;

    if (!read_target(&names, sizeof names, kernel + layout->kernel.names) ||
        names.name.text != read_u64(defined & ~(uint64_t)TF_STRING_FLAGS))
        return false;
    *node = (struct tf_node){.is_cut = names.type.size > sizeof node->type};
    read_target(&node->type, AT_MOST(names.type.size, sizeof node->type), names.type.text);
    copy_name(node, names.name.text, names.name.size);
    return true;
}

#define BEGINS_WITH(text, literal) \
    ({ \
        uint8_t differences = 0; \
        for (unsigned i = 0; i < sizeof(literal) - 1; i++) \
            differences |= (text)[i] ^ (literal)[i]; \
        !differences; \
    })

/* These only pass a function's arguments and results. Each eager operation has them too. */
static __always_inline bool is_plumbing(const union node_type *type)
{
    return BEGINS_WITH(type->text, "_Arg\0") || BEGINS_WITH(type->text, "_Retval\0");
}

/* Compute(kernel, context) */
static __always_inline void start_kernel(struct probe *probe, const struct pt_regs *regs)
{
    const struct tf_layout *layout = &probe->library->layout;
    const union node_type *type = &probe->thread->node.type;
    const uint64_t context = ARG3(regs);
    const bool is_readable = read_kernel(probe, ARG2(regs));
    struct tt_frame *frame =
        span_push(&probe->hit, regs, TT_KIND_EXEC,
                  is_readable ? node_components(&probe->library->families, type) : TT_OTHER);

    if (!frame || !is_readable) /* then its exit counts it as lost */
        return;
    if (is_plumbing(type))
        frame->state = FRAME_SILENT;
    if (frame->state == FRAME_SILENT)
        return;
    frame->saved[0] = context;
    const uint64_t parameters = read_u64(context + layout->context.parameters);
    open_span(probe, frame, read_u64(parameters + layout->parameters.inputs),
              read_u32(parameters + layout->parameters.input_count));
}

static __always_inline void end_kernel(struct probe *probe, struct tt_frame *frame)
{
    const struct tf_layout *layout = &probe->library->layout;
    struct tt_tf_thread *thread = probe->thread;

    if (!span_settle(&probe->hit, frame))
        return;
    const uint64_t outputs = frame->saved[0] + layout->context.outputs;
    const bool failed = read_u64(frame->saved[0] + layout->context.status) != layout->success;
    const uint32_t size =
        gather_values(probe, inlined_items(outputs), failed ? 0 : inlined_count(outputs));

    thread->closing_envelope = frame_envelope(&probe->hit, RECORD_CLOSE, frame, size);
    thread->closing_envelope.call.result = failed;
    record_send(&probe->hit, &thread->closing_envelope, sizeof thread->tensors, true);
}

static __noinline void read_function_name(const struct probe *probe, uint64_t function)
{
    struct std_string name;

    read_any_string(&name, function + probe->library->layout.function_name);
    copy_name(&probe->thread->node, name.text, name.size);
}

/* KernelAndDeviceFunc::Run(container, arguments, ...), after the address of its result. */
static __always_inline void start_run(struct probe *probe, const struct pt_regs *regs)
{
    const uint64_t arguments = ARG4(regs) + probe->library->layout.argument_values;
    const bool is_function = probe->hit.site.function == TF_FUNCTION_RUN;
    struct tt_frame *frame = span_push(&probe->hit, regs, TT_KIND_EXEC, TT_GRAPH);

    if (!frame || frame->state == FRAME_SILENT)
        return;
    probe->thread->node = (struct tf_node){0};
    if (is_function)
        read_function_name(probe, ARG2(regs));
    /* An eager operation runs as a function of one node, whose kernel tells all. */
    if (BEGINS_WITH(probe->thread->node.name, "__wrapped__"))
        frame->state = FRAME_SILENT;
    else
        open_span(probe, frame, inlined_items(arguments),
                  is_function ? inlined_count(arguments) : 0);
}

/* When ComputeAsync() returns, its context may already be freed. */
static __always_inline void leave(struct probe *probe, const struct pt_regs *regs)
{
    struct tt_frame *frame = span_pop(&probe->hit, regs);

    if (frame && frame->function == TF_KERNEL)
        end_kernel(probe, frame);
    else if (frame)
        span_close(&probe->hit, frame, RECORD_CLOSE, 0);
}

PROBE int tt_tensorflow(struct pt_regs *regs)
{
    struct probe probe;

    if (!hit_init(&probe.hit, regs) || !condition_holds(regs, probe.hit.site.condition))
        return 0;
    const bool is_entry = probe.hit.site.role == SITE_ENTRY;

    probe.library = bpf_map_lookup_elem(&tt_tf_files, &(uint32_t){probe.hit.site.source});
    probe.thread = bpf_task_storage_get(&tt_tf_threads, bpf_get_current_task_btf(), NULL,
                                        BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!probe.library || !probe.thread)
        count_lost(&probe.hit, is_entry);
    else if (!is_entry)
        leave(&probe, regs);
    else if (probe.hit.site.function <= TF_ASYNC_KERNEL)
        start_kernel(&probe, regs);
    else
        start_run(&probe, regs);
    return 0;
}
