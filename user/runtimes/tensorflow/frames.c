/* A kernel's functions are named after its class, which many types share. But the device's
 * Compute() keeps the kernel in a register, and that leads to the very node. */
#include "runtimes/tensorflow/frames.h"

#include "runtimes/tensorflow/decode.h"
#include "runtimes/tensorflow/layout.h"
#include "runtimes/tensorflow/operators.h"
#include "target/objects.h"

/* The memo, so that a file which cannot be decoded is tried only once. */
struct attempt {
    bool has_layout;
    struct tf_layout layout;
};

static const struct tf_layout *layout_of(const struct elf_file *file, void **memo)
{
    struct attempt *attempt = *memo;

    if (!attempt) {
        attempt = *memo = g_new0(struct attempt, 1);
        attempt->has_layout = tf_learn_kernels(file, &attempt->layout, NULL);
    }
    return attempt->has_layout ? &attempt->layout : NULL;
}

/* As in BPF, a kernel is known by having a view of the name in its definition. */
static bool read_names(pid_t pid, const struct tf_layout *layout, uint64_t kernel,
                       struct tf_names *names)
{
    if (!kernel || !object_read(pid, kernel + layout->kernel.names, names, sizeof *names) ||
        !names->name.text)
        return false;
    const uint64_t properties = object_word(pid, kernel + layout->kernel.properties);
    const uint64_t defined = object_word(pid, properties + layout->defined_name);

    return names->name.text == object_word(pid, defined & ~(uint64_t)TF_STRING_FLAGS);
}

static char *read_text(pid_t pid, uint64_t address, uint64_t size)
{
    char text[TT_MAX_NAME];

    size = MIN(size, sizeof text);
    return size && object_read(pid, address, text, size) ? g_strndup(text, size) : NULL;
}

/* A register that Compute() leaves alone may hold another kernel. Then the node is unknown. */
static bool read_node(const struct elf_file *file, void **memo, const struct sampled_call *call,
                      struct sampled_node *found)
{
    const struct tf_layout *layout = layout_of(file, memo);
    struct tf_names names = {0}, candidate;

    for (unsigned i = 0; layout && i < KEPT_REGISTERS; i++) {
        if (!read_names(call->pid, layout, call->frame->kept[i], &candidate))
            continue;
        if (names.name.text && names.name.text != candidate.name.text)
            return false;
        names = candidate;
    }
    if (!(found->type = read_text(call->pid, names.type.text, names.type.size)))
        return false;
    found->name = read_text(call->pid, names.name.text, names.name.size);
    found->components = type_table_components(&tf_operators, found->type);
    return true;
}

const struct runtime_frames tf_frames = {
    (const struct frame_pattern[]){
        {FRAME_NODE, "^tensorflow::ThreadPoolDevice::Compute(Async)?$", ""},
        {FRAME_GRAPH,
         "^tensorflow::(KernelAndDeviceFunc::Run|DirectSession::RunInternal|"
         ".*::ExecutorState<>::Process(Inline)?)$",
         TF_RUN_NAME},
        {FRAME_POOL_THREAD, "^Eigen::ThreadPoolTempl<>::WorkerLoop$", ""},
        {FRAME_POOL_WAIT,
         "Eigen::(Barrier::Wait|ThreadPoolDevice::parallelFor|.*::evalProduct(Impl)?(<>)?)$|"
         "^tsl::OneDnnThreadPool::parallel_for$",
         ""},
        {0}},
    .read_node = read_node, .free_memo = g_free};
