#include "runtimes/onednn/descriptions.h"

#include "runtimes/onednn/describe.h"

#include <string.h>

#define MAX_DESCRIPTIONS 1024 /* the size of oneDNN's own primitive cache */

struct description {
    char *info;
    size_t impl_size, rest_size; /* the rest is the post-ops and the nodes */
    char bytes[];
};

static void description_free(void *description)
{
    g_free(((struct description *)description)->info);
    g_free(description);
}

GHashTable *descriptions_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, description_free);
}

static bool still_holds(const struct description *known, const struct snapshot *snapshot)
{
    return known->impl_size <= snapshot->impl_size &&
           known->rest_size == snapshot->post_ops_size + snapshot->nodes_size &&
           memcmp(known->bytes, snapshot->impl_bytes, known->impl_size) == 0 &&
           memcmp(known->bytes + known->impl_size, snapshot->post_ops_bytes, known->rest_size) == 0;
}

const char *descriptions_get(GHashTable *descriptions, struct snapshot *snapshot)
{
    struct description *known = g_hash_table_lookup(descriptions, GSIZE_TO_POINTER(snapshot->impl));

    if (known && still_holds(known, snapshot))
        return known->info;
    if (g_hash_table_size(descriptions) >= MAX_DESCRIPTIONS)
        g_hash_table_remove_all(descriptions);

    char *info = describe_snapshot(snapshot);
    known = g_malloc(sizeof *known + snapshot->consulted + snapshot->post_ops_size +
                     snapshot->nodes_size);
    *known = (struct description){info, snapshot->consulted,
                                  snapshot->post_ops_size + snapshot->nodes_size};
    memcpy(known->bytes, snapshot->impl_bytes, known->impl_size);
    memcpy(known->bytes + known->impl_size, snapshot->post_ops_bytes, known->rest_size);
    g_hash_table_insert(descriptions, GSIZE_TO_POINTER(snapshot->impl), known);
    return info;
}
