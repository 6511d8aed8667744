/* The two loops that run operators keep the current one in their stack frames. */
#include "runtimes/litert/frames.h"

#include "runtimes/litert/operators.h"
#include "target/objects.h"

#include <string.h>

#define LOOP "tflite::Subgraph::InvokeImpl"
#define XNNPACK_LOOP "xnn_invoke_runtime"

static const struct litert_operators *operators_of(const struct elf_file *file, void **memo)
{
    if (!*memo)
        *memo = litert_operators_learn(file);
    return *memo;
}

/* To search every other stripped file would cost too much, so the path decides. */
static const char *name_function(const struct elf_file *file, void **memo, uint64_t address)
{
    uint64_t start, size;

    if (!strstr(file->path, "libLiteRt.so") || !elf_function_bounds(file, address, &start, &size))
        return NULL;
    const struct litert_operators *operators = operators_of(file, memo);
    return start == operators->loop                                  ? LOOP
           : operators->xnnpack && start == operators->xnnpack->loop ? XNNPACK_LOOP
                                                                     : NULL;
}

static bool is_inside(const struct sampled_call *sampled, const struct inner_call *call)
{
    return sampled->frame->address + 1 == sampled->bias + call->return_address;
}

/* NULL for an empty or unreadable text. */
static char *read_text(pid_t pid, uint64_t address)
{
    char text[LITERT_MAX_NAME];
    const size_t size = object_read_some(pid, address, text, sizeof text - 1);

    return size && *text ? g_strndup(text, size) : NULL;
}

static bool read_xnnpack_operator(const struct litert_operators *operators,
                                  const struct sampled_call *call, struct sampled_node *found)
{
    const struct xnnpack *xnnpack = operators->xnnpack;
    const struct xnnpack_layout *layout = &operators->for_kernel.xnnpack;
    const uint64_t address =
        stack_word_at(call->stack, call->frame->sp - xnnpack->kept_below) - xnnpack->kept_offset;
    const uint32_t type = object_word(call->pid, address + layout->type_at);

    if (!xnnpack->kept_below || !type || type >= XNNPACK_MAX_TYPES)
        return false;
    const uint32_t variant = object_word(call->pid, address + layout->types[type].variant_at);
    *found = (struct sampled_node){g_strdup(xnnpack_name(xnnpack, type, variant)),
                                   .components = layout->types[type].components};
    return found->type;
}

static uint64_t local_value(const struct sampled_call *call, struct local local)
{
    return stack_word_at(call->stack,
                         (local.is_from_frame_pointer ? call->frame->bp : call->frame->sp) +
                             local.offset);
}

/* The name of the node's first output, as in BPF; or NULL. */
static char *read_name(pid_t pid, uint64_t context, uint64_t address)
{
    const uint64_t subgraph = context - offsetof(struct subgraph_head, context);
    struct subgraph_head head;
    struct tflite_node node;
    struct {
        uint32_t count, first;
    } outputs;

    if (!object_read(pid, subgraph, &head, sizeof head) || !is_subgraph(&head, subgraph) ||
        !object_read(pid, address, &node, sizeof node) || node.delegate ||
        !object_read(pid, node.outputs, &outputs, sizeof outputs) || !outputs.count ||
        outputs.first >= head.context.tensor_count)
        return NULL;
    return read_text(pid,
                     object_word(pid, head.tensors + outputs.first * sizeof(struct tflite_tensor) +
                                          offsetof(struct tflite_tensor, name)));
}

static bool read_operator(const struct litert_operators *operators, const struct sampled_call *call,
                          struct sampled_node *found)
{
    const uint64_t address = local_value(call, operators->registration);
    struct tflite_registration registration;

    if (!operators->has_registration ||
        !object_read(call->pid, address, &registration, sizeof registration) ||
        !litert_builtin_name(operators, registration.code))
        return false;
    *found = (struct sampled_node){read_text(call->pid, registration.custom_name)
                                       ?: g_strdup(operators->types->pdata[registration.code]),
                                   read_name(call->pid, local_value(call, operators->context),
                                             address - sizeof(struct tflite_node)),
                                   operators->for_kernel.components[registration.code]};
    return true;
}

static bool read_node(const struct elf_file *file, void **memo, const struct sampled_call *call,
                      struct sampled_node *found)
{
    const struct litert_operators *operators = operators_of(file, memo);

    if (operators->xnnpack && is_inside(call, &operators->xnnpack->call))
        return read_xnnpack_operator(operators, call, found);
    for (unsigned i = 0; i < operators->calls->len; i++)
        if (is_inside(call, &g_array_index(operators->calls, struct inner_call, i)))
            return read_operator(operators, call, found);
    return false;
}

const struct runtime_frames litert_frames = {
    (const struct frame_pattern[]){{FRAME_NODE, "^(" LOOP "|" XNNPACK_LOOP ")$", ""},
                                   {FRAME_GRAPH, "^" LOOP "$", "Subgraph::Invoke"},
                                   {0}},
    .name_function = name_function, .read_node = read_node, .free_memo = litert_operators_free};
