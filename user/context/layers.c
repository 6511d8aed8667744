#include "context/layers.h"

#include "base/cache.h"
#include "base/table.h"

#define MAX_PATH_BYTES 1024
#define MAX_SEARCHED 2048 /* layers whose children are read, for one path */
#define MAX_CACHED_CHILDREN (1 << 18)
#define TEXT_BYTES_KEPT (16 << 10)

struct children {
    GArray *items;
    uint64_t read_ns;
};

struct layer_names {
    const char *attribute;
    uint64_t attribute_key;
    struct cache *children; /* by epoch and address */
    struct cache *texts;    /* their names, by the same and by the second */
};

struct search {
    struct process_memory process;
    struct layer_names *names;
    const struct layer_stack *stack;
    uint64_t now_ns;
    unsigned searched;
};

static void children_free(void *children)
{
    g_array_unref(((struct children *)children)->items);
    g_free(children);
}

struct layer_names *layer_names_new(const char *children)
{
    struct layer_names *names = g_new(struct layer_names, 1);

    *names = (struct layer_names){children, 0, cache_new(MAX_CACHED_CHILDREN, children_free),
                                  cache_new(TEXT_BYTES_KEPT, g_free)};
    return names;
}

void layer_names_free(struct layer_names *names)
{
    cache_free(names->children);
    cache_free(names->texts);
    g_free(names);
}

/* Valid until the next call. */
static const GArray *children_of(struct search *search, uint64_t layer)
{
    const uint64_t key = cache_key(search->stack->epoch, layer);
    struct children *children = cache_find(search->names->children, key);

    if (children && search->now_ns < children->read_ns + LAYERS_FRESH_NS)
        return children->items;
    const uint64_t dict = python_read_attribute(
        &search->process.memory, layer, search->names->attribute, &search->names->attribute_key);
    children = g_new(struct children, 1);
    *children = (struct children){python_read_dict(&search->process.memory, dict), search->now_ns};
    cache_put(search->names->children, key, children, 1 + children->items->len);
    return children->items;
}

/* Valid until the next call. NULL if it cannot be read. */
static const char *text_at(struct search *search, uint64_t address)
{
    const uint64_t key =
        cache_key(cache_key(search->stack->epoch, address), search->now_ns / LAYERS_FRESH_NS);
    char *text = cache_find(search->names->texts, key);

    if (!text && (text = python_read_text(&search->process.memory, address)))
        cache_put(search->names->texts, key, text, strlen(text) + 1);
    return text;
}

/* A layer that the search has come to. */
struct visit {
    struct dict_item child;
    unsigned parent; /* the index of its visit */
};

/* Appends the names that lead to a visit from the first. False if one cannot be read. */
static bool append_names(struct search *search, const struct visit *visits, unsigned index,
                         GString *path)
{
    if (!index)
        return true;
    const char *name = append_names(search, visits, visits[index].parent, path)
                           ? text_at(search, visits[index].child.key)
                           : NULL;
    if (!name)
        return false;
    g_string_append(g_string_append_c(path, '.'), name);
    return true;
}

/* A list of layers is itself a layer, but is never called. So search all that is inside `outer`,
 * the nearest first. */
static bool append_route(struct search *search, uint64_t outer, uint64_t sought, GString *path)
{
    g_autoptr(GArray) visits = g_array_new(false, false, sizeof(struct visit));

    g_array_append_vals(visits, &(struct visit){.child.value = outer}, 1);
    for (unsigned next = 0; next < visits->len && search->searched++ < MAX_SEARCHED; next++) {
        const GArray *children =
            children_of(search, g_array_index(visits, struct visit, next).child.value);
        for (unsigned i = 0; i < children->len; i++) {
            const struct visit visit = {g_array_index(children, struct dict_item, i), next};
            if (visit.child.value == sought || visits->len < MAX_SEARCHED)
                g_array_append_val(visits, visit);
            if (visit.child.value == sought)
                return append_names(search, (const void *)visits->data, visits->len - 1, path);
        }
    }
    return false;
}

bool layer_names_find(struct layer_names *names, const struct layer_stack *stack, uint64_t now_ns,
                      char **path)
{
    struct search search = {process_memory(stack->pid, &stack->layout), names, stack, now_ns, 0};
    const struct layer *layers = (const void *)stack->layers->data;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    bool is_whole = true;

    for (unsigned i = 0; i < stack->layers->len; i++) {
        GString *text = g_string_new(layers[i].class_name);
        bool is_found = i == 0;
        /* A layer may be called by another than its parent. */
        for (unsigned outer = i; !is_found && outer-- > 0;)
            is_found = append_route(&search, layers[outer].address, layers[i].address,
                                    g_string_assign(text, paths->pdata[outer]));
        if (!is_found)
            g_string_printf(text, "%s.%s", (char *)paths->pdata[i - 1], layers[i].class_name);
        is_whole &= is_found;
        shorten_text(text, MAX_PATH_BYTES);
        g_ptr_array_add(paths, g_string_free(text, false));
    }
    *path = g_strdup(paths->len ? paths->pdata[paths->len - 1] : "");
    return is_whole;
}
