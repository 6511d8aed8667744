#include "base/cache.h"

struct entry {
    GList link;
    uint64_t key;
    void *value;
    size_t cost;
};

struct cache {
    GHashTable *entries; /* by key */
    GQueue by_use;       /* the most recent first */
    size_t budget, spent;
    GDestroyNotify free_value;
};

struct cache *cache_new(size_t budget, GDestroyNotify free_value)
{
    struct cache *cache = g_new(struct cache, 1);

    *cache =
        (struct cache){g_hash_table_new(NULL, NULL), .budget = budget, .free_value = free_value};
    return cache;
}

static void drop(struct cache *cache, struct entry *entry)
{
    g_hash_table_remove(cache->entries, GSIZE_TO_POINTER(entry->key));
    g_queue_unlink(&cache->by_use, &entry->link);
    cache->spent -= entry->cost;
    if (cache->free_value)
        cache->free_value(entry->value);
    g_free(entry);
}

void cache_free(struct cache *cache)
{
    while (cache->by_use.head)
        drop(cache, g_queue_peek_head(&cache->by_use));
    g_hash_table_unref(cache->entries);
    g_free(cache);
}

void *cache_find(struct cache *cache, uint64_t key)
{
    struct entry *entry = g_hash_table_lookup(cache->entries, GSIZE_TO_POINTER(key));

    if (!entry)
        return NULL;
    g_queue_unlink(&cache->by_use, &entry->link);
    g_queue_push_head_link(&cache->by_use, &entry->link);
    return entry->value;
}

void cache_put(struct cache *cache, uint64_t key, void *value, size_t cost)
{
    struct entry *entry = g_hash_table_lookup(cache->entries, GSIZE_TO_POINTER(key));

    if (entry)
        drop(cache, entry);
    while (cache->by_use.tail && cache->spent + cost > cache->budget)
        drop(cache, g_queue_peek_tail(&cache->by_use));
    entry = g_new(struct entry, 1);
    *entry = (struct entry){{.data = entry}, key, value, cost};
    g_hash_table_insert(cache->entries, GSIZE_TO_POINTER(key), entry);
    g_queue_push_head_link(&cache->by_use, &entry->link);
    cache->spent += cost;
}
