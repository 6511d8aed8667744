#include "analysis/call_tree.h"

#include "base/cache.h"
#include "base/table.h"

#define MAX_NATIVE_NODES 50000 /* while the tree has fewer, native frames are added */
#define MAX_CALLER_NODES 150000
#define MAX_NODES 200000
#define MAX_FRAME_BYTES 400
#define MAX_NATIVE_DEPTH 256
#define CONTEXTS_KEPT 4096

#define ROOT 0

struct node {
    uint32_t parent, frame;
    bool is_name; /* of a sample */
    uint64_t ns;
    uint64_t total_ns; /* of a name: with the native frames below it */
};

struct call_tree {
    GArray *nodes;
    GHashTable *children; /* by parent and frame */
    GPtrArray *frames;
    GHashTable *frame_numbers;
    struct cache *by_context; /* the node of its innermost frame */
    GString *text;
};

static struct node *node_at(const struct call_tree *tree, uint32_t index)
{
    return &g_array_index(tree->nodes, struct node, index);
}

struct call_tree *call_tree_new(void)
{
    struct call_tree *tree = g_new(struct call_tree, 1);

    *tree = (struct call_tree){g_array_new(false, true, sizeof(struct node)),
                               g_hash_table_new(NULL, NULL),
                               g_ptr_array_new_with_free_func(g_free),
                               g_hash_table_new(g_str_hash, g_str_equal),
                               cache_new(CONTEXTS_KEPT, NULL),
                               g_string_new(NULL)};
    g_array_set_size(tree->nodes, ROOT + 1);
    return tree;
}

void call_tree_free(struct call_tree *tree)
{
    g_array_unref(tree->nodes);
    g_hash_table_unref(tree->children);
    g_hash_table_unref(tree->frame_numbers);
    g_ptr_array_unref(tree->frames);
    cache_free(tree->by_context);
    g_string_free(tree->text, true);
    g_free(tree);
}

/* Goes to the child whose frame is tree->text. False if that is new, and the tree has `limit`
 * nodes. */
static bool descend(struct call_tree *tree, uint32_t *node, bool is_name, unsigned limit)
{
    const bool has_room = tree->nodes->len < limit;
    void *frame;

    shorten_text(tree->text, MAX_FRAME_BYTES);
    if (!g_hash_table_lookup_extended(tree->frame_numbers, tree->text->str, NULL, &frame)) {
        if (!has_room)
            return false;
        frame = GUINT_TO_POINTER(tree->frames->len);
        g_ptr_array_add(tree->frames, g_strdup(tree->text->str));
        g_hash_table_insert(tree->frame_numbers, tree->frames->pdata[tree->frames->len - 1], frame);
    }
    const struct node child = {*node, GPOINTER_TO_UINT(frame), .is_name = is_name};
    void *key = GSIZE_TO_POINTER(cache_key(child.parent, 2 * (uint64_t)child.frame + is_name));
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(tree->children, key));

    if (!index && has_room) {
        index = g_array_append_val(tree->nodes, child)->len - 1;
        g_hash_table_insert(tree->children, key, GUINT_TO_POINTER(index));
    }
    *node = index ?: *node;
    return index;
}

static uint32_t add_python(struct call_tree *tree, const struct context *context)
{
    uint32_t node = GPOINTER_TO_UINT(cache_find(tree->by_context, context->id));

    if (node)
        return node;
    for (unsigned i = context->stack->len; i-- > 0;) {
        const struct stack_frame *frame = stack_frame_at(context->stack, i);
        g_string_printf(tree->text, "%s (%s:%u)", frame->function, frame->file, frame->line);
        if (!descend(tree, &node, false, MAX_CALLER_NODES))
            break;
    }
    cache_put(tree->by_context, context->id, GUINT_TO_POINTER(node), 1);
    return node;
}

static uint32_t add_native(struct call_tree *tree, uint32_t node, const char *names, unsigned limit)
{
    const char *end = names + strlen(names);

    for (unsigned depth = 0; end > names && depth < MAX_NATIVE_DEPTH; depth++) {
        const char *newline = memrchr(names, '\n', end - names);
        const char *start = newline ? newline + 1 : names;
        g_string_append_len(g_string_truncate(tree->text, 0), start, end - start);
        if (!descend(tree, &node, false, limit))
            break;
        end = newline ?: names;
    }
    return node;
}

void call_tree_add(struct call_tree *tree, const struct event *sample)
{
    const char *native = event_text(sample, NATIVE_KEY) ?: "";
    const bool has_python = sample->context && sample->context->stack->len;
    uint32_t node = has_python ? add_python(tree, sample->context)
                               : add_native(tree, ROOT, native, MAX_CALLER_NODES);

    g_string_assign(tree->text, sample->name);
    if (!descend(tree, &node, true, MAX_NODES)) {
        node = ROOT;
        g_string_assign(tree->text, "[too many stacks]");
        descend(tree, &node, true, UINT_MAX);
    }
    node_at(tree, node)->total_ns += sample->duration_ns;
    node = has_python ? add_native(tree, node, native, MAX_NATIVE_NODES) : node;
    node_at(tree, node)->ns += sample->duration_ns;
}

const GPtrArray *call_tree_frames(const struct call_tree *tree)
{
    return tree->frames;
}

void call_tree_visit(const struct call_tree *tree, bool with_native, stack_visitor *visit,
                     void *context)
{
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));

    for (uint32_t leaf = ROOT + 1; leaf < tree->nodes->len; leaf++) {
        const uint64_t ns = with_native ? node_at(tree, leaf)->ns : node_at(tree, leaf)->total_ns;
        unsigned below_name = 0;
        g_array_set_size(frames, 0);
        for (uint32_t node = leaf; ns && node != ROOT; node = node_at(tree, node)->parent) {
            below_name = node_at(tree, node)->is_name ? frames->len : below_name;
            g_array_prepend_val(frames, node_at(tree, node)->frame);
        }
        if (ns)
            visit((const void *)frames->data, frames->len, frames->len - below_name, ns, context);
    }
}
