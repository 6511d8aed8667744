#include "event/context.h"

#include "base/cache.h"

#include <string.h>

#define PRINTED_FRAME_BYTES 40 /* apart from its texts */
#define VARIANTS_KEPT 16384

const char *const context_key_names[CONTEXT_KEYS] = {"line", "module", "phase", "grad_fn"};

static void clear_frame(void *pointer)
{
    struct stack_frame *frame = pointer;

    g_ref_string_release(frame->file);
    g_ref_string_release(frame->function);
}

GArray *stack_new(void)
{
    GArray *stack = g_array_new(false, false, sizeof(struct stack_frame));

    g_array_set_clear_func(stack, clear_frame);
    return stack;
}

void stack_add(GArray *stack, char *file, char *function, uint32_t line)
{
    const struct stack_frame frame = {g_ref_string_acquire(file), g_ref_string_acquire(function),
                                      line};

    g_array_append_val(stack, frame);
}

struct context *context_new(GArray *stack, const char *const texts[CONTEXT_KEYS])
{
    static uint64_t last_id;
    struct context *context = g_new(struct context, 1);

    *context = (struct context){.id = ++last_id, .stack = stack ? g_array_ref(stack) : stack_new()};
    g_ref_count_init(&context->references);
    for (enum context_key key = 0; key < CONTEXT_KEYS; key++) {
        context->texts[key] = g_strdup(texts[key] ? texts[key] : "");
        context->printed_size += strlen(context->texts[key]);
    }
    for (unsigned i = 0; i < context->stack->len; i++) {
        const struct stack_frame *frame = stack_frame_at(context->stack, i);
        context->printed_size += PRINTED_FRAME_BYTES + g_ref_string_length(frame->file) +
                                 g_ref_string_length(frame->function);
    }
    return context;
}

struct context *context_ref(struct context *context)
{
    if (context)
        g_ref_count_inc(&context->references);
    return context;
}

void context_unref(struct context *context)
{
    if (!context || !g_ref_count_dec(&context->references))
        return;
    g_array_unref(context->stack);
    for (enum context_key key = 0; key < CONTEXT_KEYS; key++)
        g_free(context->texts[key]);
    g_free(context);
}

const char *line_for_people(const char *line)
{
    const char *packages = g_strrstr(line, "-packages/");

    return packages ? packages + strlen("-packages/") : line;
}

struct context_variants {
    struct cache *cache;
};

struct context_variants *context_variants_new(void)
{
    struct context_variants *variants = g_new(struct context_variants, 1);

    variants->cache = cache_new(VARIANTS_KEPT, (GDestroyNotify)context_unref);
    return variants;
}

void context_variants_free(struct context_variants *variants)
{
    cache_free(variants->cache);
    g_free(variants);
}

/* `changes` has NULL for each text that stays as it is. */
static struct context *find_variant(struct context_variants *variants, const struct context *base,
                                    const char *changes[CONTEXT_KEYS])
{
    uint64_t key = base ? base->id : 0;

    for (enum context_key each = 0; each < CONTEXT_KEYS; each++) {
        key = cache_key(key, changes[each] != NULL);
        for (const char *next = changes[each]; next && *next; next++)
            key = cache_key(key, *next);
        changes[each] = changes[each] ?: context_text(base, each);
    }
    struct context *variant = cache_find(variants->cache, key);
    if (variant)
        return variant;
    variant = context_new(base ? base->stack : NULL, changes);
    cache_put(variants->cache, key, variant, 1);
    return variant;
}

struct context *context_variant(struct context_variants *variants, const struct context *base,
                                const char *phase, const char *grad_fn)
{
    return find_variant(
        variants, base,
        (const char *[CONTEXT_KEYS]){[CONTEXT_PHASE] = phase, [CONTEXT_GRAD_FN] = grad_fn});
}

struct context *context_in_module(struct context_variants *variants, const struct context *base,
                                  const char *module)
{
    return find_variant(variants, base, (const char *[CONTEXT_KEYS]){[CONTEXT_MODULE] = module});
}
