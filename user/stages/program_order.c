#include "stages/program_order.h"

#include "base/cache.h"
#include "decode/runtime.h"

#include <limits.h>
#include <stdlib.h>

static const struct stack_frame *from_root(const struct context *context, unsigned index)
{
    return stack_frame_at(context->stack, context->stack->len - 1 - index);
}

static bool same_text(const char *one, const char *other)
{
    return one == other || strcmp(one, other) == 0;
}

static bool same_function(const struct stack_frame *one, const struct stack_frame *other)
{
    return same_text(one->function, other->function) && same_text(one->file, other->file);
}

static bool same_line(const struct stack_frame *one, const struct stack_frame *other)
{
    return one->line == other->line && same_function(one, other);
}

/* How many frames lie outside the call of the outermost layer. */
static unsigned count_outer_frames(const struct context *context)
{
    const struct python_package *package = runtimes_python_package();

    for (unsigned i = 0; i < context->stack->len; i++)
        for (unsigned call = 0; call < PYTHON_LAYER_CALLS; call++)
            if (strcmp(from_root(context, i)->function, package->layer_calls[call]) == 0 &&
                g_str_has_suffix(from_root(context, i)->file, package->layer_file))
                return i;
    return 0;
}

/* By the lines at which the two stacks part. */
static struct relation order_of_stacks(const struct context *place, const struct context *other)
{
    const unsigned root = count_outer_frames(place);
    unsigned i = root, j = count_outer_frames(other), depth = 0;

    for (; i < place->stack->len && j < other->stack->len; i++, j++) {
        const struct stack_frame *a = from_root(place, i), *b = from_root(other, j);
        if (!same_function(a, b))
            return (struct relation){ORDER_UNKNOWN, depth};
        if (a->line != b->line)
            return (struct relation){a->line < b->line ? ORDER_EARLIER : ORDER_LATER, depth};
        depth += same_function(a, from_root(place, root));
    }
    return (struct relation){
        i == place->stack->len && j == other->stack->len ? ORDER_SAME : ORDER_UNKNOWN, depth};
}

/* By the numbers at which two paths part, as in h.2 and h.10. A number and the name of its list
 * are one layer. */
static struct relation order_of_modules(const char *place, const char *other)
{
    for (unsigned depth = 0;;) {
        const size_t length = strcspn(place, ".");
        const bool is_numbered = g_ascii_isdigit(*place) && g_ascii_isdigit(*other);
        if (length != strcspn(other, ".") || strncmp(place, other, length) != 0) {
            if (!is_numbered)
                return (struct relation){ORDER_UNKNOWN, depth};
            const bool is_earlier = strtoul(place, NULL, 10) < strtoul(other, NULL, 10);
            return (struct relation){is_earlier ? ORDER_EARLIER : ORDER_LATER, depth - (depth > 0)};
        }
        depth += !is_numbered;
        if (!place[length] && !other[length])
            return (struct relation){ORDER_SAME, UINT_MAX};
        place += length + (place[length] != 0);
        other += length + (other[length] != 0);
    }
}

/* Whichever parts further out decides. In a loop over layers the lines start again with each, but
 * the numbers have parted before them. */
struct relation program_order(const struct context *place, const struct context *other)
{
    const struct relation stacks = order_of_stacks(place, other);
    const struct relation modules =
        order_of_modules(place->texts[CONTEXT_MODULE], other->texts[CONTEXT_MODULE]);
    const bool by_modules = modules.depth < stacks.depth || stacks.order == ORDER_SAME ||
                            (stacks.order == ORDER_UNKNOWN && modules.order != ORDER_SAME);

    return (struct relation){by_modules ? modules.order : stacks.order,
                             MAX(MIN(stacks.depth, modules.depth), 1)};
}

size_t outermost_name_length(const struct context *context)
{
    return strcspn(context->texts[CONTEXT_MODULE], ".");
}

bool same_outermost_name(const struct context *one, const struct context *other)
{
    const size_t length = outermost_name_length(one);

    return length == outermost_name_length(other) &&
           strncmp(one->texts[CONTEXT_MODULE], other->texts[CONTEXT_MODULE], length) == 0;
}

bool same_call_site(const struct context *one, const struct context *other)
{
    const unsigned count = count_outer_frames(one);

    if (!same_outermost_name(one, other) || count != count_outer_frames(other))
        return false;
    for (unsigned i = 0; i < count; i++)
        if (!same_line(from_root(one, i), from_root(other, i)))
            return false;
    return true;
}

uint64_t call_site_key(const struct context *context)
{
    uint64_t key = 0;

    for (size_t i = outermost_name_length(context); i-- > 0;)
        key = cache_key(key, context->texts[CONTEXT_MODULE][i]);
    for (unsigned i = count_outer_frames(context); i-- > 0;)
        key = cache_key(cache_key(key, g_str_hash(from_root(context, i)->function)),
                        from_root(context, i)->line);
    return key;
}
