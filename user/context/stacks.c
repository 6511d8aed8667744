#include "context/stacks.h"

#include "base/cache.h"
#include "base/clock.h"
#include "context/code.h"
#include "context/layers.h"
#include "decode/runtime.h"

#include <bpf/bpf.h>

#define CODE_BYTES_KEPT (16 << 20)

struct known_stack {
    struct context *context;
    struct layer_stack layers;
    uint64_t named_ns; /* when the layers' names were looked up */
};

struct python_stacks {
    struct programs *programs;
    struct code_decoder *decoder;
    struct layer_names *layer_names;
    struct cache *codes, *known;
};

static void known_stack_free(struct known_stack *known)
{
    context_unref(known->context);
    g_array_unref(known->layers.layers);
    g_free(known);
}

struct python_stacks *python_stacks_new(struct programs *programs, size_t stack_bytes)
{
    const struct python_package *package = runtimes_python_package();
    struct python_stacks *stacks = g_new(struct python_stacks, 1);

    *stacks = (struct python_stacks){programs, code_decoder_new(package),
                                     layer_names_new(package->children),
                                     cache_new(CODE_BYTES_KEPT, (GDestroyNotify)code_free),
                                     cache_new(stack_bytes, (GDestroyNotify)known_stack_free)};
    return stacks;
}

void python_stacks_free(struct python_stacks *stacks)
{
    cache_free(stacks->known);
    cache_free(stacks->codes);
    layer_names_free(stacks->layer_names);
    code_decoder_free(stacks->decoder);
    g_free(stacks);
}

static void ask_again(const struct python_stacks *stacks, uint64_t id)
{
    if (stacks->programs)
        bpf_map_delete_elem(programs_map_fd(stacks->programs, "tt_python_sent"), &id);
}

/* A stack's frames are added to this from the innermost. */
struct draft {
    GArray *stack, *layers;
    char *line;
    const char *phase;
};

static void add_layer(GArray *layers, const struct python_frame *frame)
{
    struct layer layer = {.address = frame->layer};

    /* A layer that overrides its own call appears twice. */
    if (layers->len && g_array_index(layers, struct layer, 0).address == layer.address)
        return;
    memcpy(layer.class_name, frame->layer_class, sizeof layer.class_name - 1);
    g_array_prepend_val(layers, layer);
}

static void add_frame(struct draft *draft, const struct python_frame *frame, struct code *code,
                      unsigned minor)
{
    const uint32_t line = code_line_at(code, frame->offset, minor);

    /* From 3.13 the call of a class may add a frame, which tracebacks leave out. */
    if (!line && !code->lines.first_line)
        return;
    stack_add(draft->stack, code->file, code->function, line);
    if (!draft->line && code->is_users)
        draft->line = g_strdup_printf("%s:%u", code->file, line);
    if (code->marker && (!draft->phase || strcmp(code->marker->phase, PHASE_COMPILE) == 0))
        draft->phase = code->marker->yields_to_layers && draft->layers->len ? PHASE_FORWARD
                                                                            : code->marker->phase;
    if (frame->layer)
        add_layer(draft->layers, frame);
}

bool python_stacks_has_code(struct python_stacks *stacks, uint64_t id)
{
    return cache_find(stacks->codes, id);
}

static bool has_every_code(struct python_stacks *stacks, const struct python_frame *frames,
                           unsigned count)
{
    bool has_all = true;

    for (unsigned i = 0; i < count; i++) {
        if (python_stacks_has_code(stacks, frames[i].code_id))
            continue;
        ask_again(stacks, frames[i].code_id);
        has_all = false;
    }
    return has_all;
}

static void define_stack(struct python_stacks *stacks, pid_t pid, const struct python_stack *sent,
                         unsigned count)
{
    const struct python_frame *frames = (const void *)(sent + 1);

    if (!has_every_code(stacks, frames, count))
        return;
    struct draft draft = {stack_new(), .layers = g_array_new(false, false, sizeof(struct layer))};
    struct known_stack *known = g_new(struct known_stack, 1);
    g_autofree char *module = NULL;

    for (const struct python_frame *frame = frames; frame < frames + count; frame++)
        add_frame(&draft, frame, cache_find(stacks->codes, frame->code_id), sent->layout.minor);
    if (!draft.phase && draft.layers->len)
        draft.phase = PHASE_FORWARD;
    *known = (struct known_stack){.layers = {pid, sent->epoch, sent->layout, draft.layers},
                                  .named_ns = monotonic_ns()};
    layer_names_find(stacks->layer_names, &known->layers, known->named_ns, &module);
    known->context = context_new(draft.stack, (const char *[CONTEXT_KEYS]){
                                                  [CONTEXT_LINE] = draft.line,
                                                  [CONTEXT_MODULE] = module,
                                                  [CONTEXT_PHASE] = draft.phase,
                                              });
    cache_put(stacks->known, sent->id, known, sizeof *known + known->context->printed_size);
    g_array_unref(draft.stack);
    g_free(draft.line);
}

void python_stacks_define(struct python_stacks *stacks, const struct envelope *envelope)
{
    const struct python_stack *stack = (const void *)(envelope + 1);
    const struct python_code *sent = (const void *)(envelope + 1);

    if (envelope->type == RECORD_STACK && envelope->size >= sizeof *stack)
        define_stack(stacks, (pid_t)envelope->pid, stack,
                     (envelope->size - sizeof *stack) / sizeof(struct python_frame));
    struct code *code =
        envelope->type == RECORD_CODE ? code_decode(stacks->decoder, sent, envelope->size) : NULL;
    if (code)
        cache_put(stacks->codes, sent->id, code, sizeof *code + envelope->size);
}

/* A new model may have been built at the very addresses of a freed one. The process may also have
 * ended, and then the names stay as they were. */
static void rename_layers(struct python_stacks *stacks, struct known_stack *known, uint64_t now_ns)
{
    g_autoptr(Context) old = context_ref(known->context);
    g_autofree char *module = NULL;
    const char *texts[CONTEXT_KEYS];

    known->named_ns = now_ns;
    if (!layer_names_find(stacks->layer_names, &known->layers, now_ns, &module) ||
        strcmp(module, old->texts[CONTEXT_MODULE]) == 0)
        return;
    memcpy(texts, old->texts, sizeof texts);
    texts[CONTEXT_MODULE] = module;
    context_unref(known->context);
    known->context = context_new(old->stack, texts);
}

struct context *python_stacks_find(struct python_stacks *stacks, const struct envelope *envelope)
{
    struct known_stack *known = cache_find(stacks->known, envelope->python_stack);

    if (!known) {
        ask_again(stacks, envelope->python_stack);
        return NULL;
    }
    if (known->layers.layers->len > 1 && envelope->time_ns > known->named_ns + LAYERS_FRESH_NS)
        rename_layers(stacks, known, envelope->time_ns);
    return known->context;
}
