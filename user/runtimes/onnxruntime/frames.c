/* The files are stripped, so a kernel's functions have no names. But ExecuteKernel() keeps the
 * node's context in its stack frame, and that leads to the very node. */
#include "runtimes/onnxruntime/frames.h"

#include "runtimes/onnxruntime/decode.h"
#include "runtimes/onnxruntime/library.h"
#include "runtimes/onnxruntime/operators.h"
#include "target/objects.h"

#include <string.h>

#define RUN "onnxruntime::InferenceSession::Run"
#define EXECUTE_KERNEL "onnxruntime::ExecuteKernel"
#define POOL_THREAD "onnxruntime::(anonymous namespace)::PosixThread::ThreadMain"

/* The memo, so that a file which cannot be decoded is tried only once. */
struct attempt {
    struct ort_library *library; /* or NULL */
};

static void attempt_free(void *attempt)
{
    ort_library_free(((struct attempt *)attempt)->library);
    g_free(attempt);
}

static const struct ort_library *library_of(const struct elf_file *file, void **memo)
{
    if (!*memo)
        *memo = g_memdup2(&(struct attempt){ort_library_learn(file, NULL)}, sizeof(struct attempt));
    return ((struct attempt *)*memo)->library;
}

/* To search the symbols of every other file would cost too much, so the path decides. */
static const char *name_function(const struct elf_file *file, void **memo, uint64_t address)
{
    const struct ort_library *library =
        strstr(file->path, "onnxruntime") ? library_of(file, memo) : NULL;
    uint64_t start, size;

    if (!library || !elf_function_bounds(file, address, &start, &size))
        return NULL;
    return start == library->run              ? RUN
           : start == library->execute_kernel ? EXECUTE_KERNEL
           : start == library->pool_thread    ? POOL_THREAD
                                              : NULL;
}

/* 0 unless the frame is at the call of a kernel, and has a context. */
static uint64_t kernel_in(const struct ort_library *library, const struct sampled_call *call)
{
    const struct local *local = &library->compute.argument;
    const uint64_t context =
        (local->is_from_frame_pointer ? call->frame->bp : call->frame->sp) + local->offset;

    if (call->frame->address + 1 != call->bias + library->compute.return_address ||
        stack_word_at(call->stack, context) != call->bias + library->context_vtable)
        return 0;
    return stack_word_at(call->stack, context + library->layout.context.kernel);
}

/* A kernel lasts as long as its session. If that has just been freed, no strings are found. */
static bool read_node(const struct elf_file *file, void **memo, const struct sampled_call *call,
                      struct sampled_node *found)
{
    const struct ort_library *library = library_of(file, memo);
    const uint64_t kernel = library ? kernel_in(library, call) : 0;

    if (!kernel)
        return false;
    const struct ort_layout *layout = &library->layout;
    const uint64_t info = object_word(call->pid, kernel + layout->kernel_info);
    const uint64_t node = object_word(call->pid, info + layout->info_node);
    g_autofree char *type = object_string(call->pid, node + layout->node.type);

    if (!type || !*type)
        return false;
    found->components = type_table_components(&ort_operators, type);
    found->type = g_steal_pointer(&type);
    found->name = object_string(call->pid, node + layout->node.name);
    return true;
}

const struct runtime_frames ort_frames = {
    (const struct frame_pattern[]){{FRAME_GRAPH, "^" RUN "$", ORT_RUN_NAME},
                                   {FRAME_NODE, "^" EXECUTE_KERNEL "$", ""},
                                   {FRAME_POOL_THREAD, "^onnxruntime::.*::ThreadMain$", ""},
                                   {0}},
    .name_function = name_function, .read_node = read_node, .free_memo = attempt_free};
