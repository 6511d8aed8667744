#include "analysis/memory_pools.h"

#include "event/window.h"

#include <string.h>

static guint hash_pool(const void *pointer)
{
    const struct pool *pool = pointer;

    return pool->pid + g_str_hash(pool->engine) + g_str_hash(pool->host);
}

static gboolean pools_equal(const void *first, const void *second)
{
    const struct pool *a = first, *b = second;

    return a->pid == b->pid && strcmp(a->engine, b->engine) == 0 &&
           strcmp(a->runtime, b->runtime) == 0 && strcmp(a->host, b->host) == 0;
}

static void pool_free(void *pointer)
{
    struct pool *pool = pointer;

    g_free((char *)pool->host);
    g_free((char *)pool->runtime);
    g_free((char *)pool->engine);
    g_free(pool);
}

void pools_init(struct pools *pools)
{
    *pools = (struct pools){.all = g_ptr_array_new_with_free_func(pool_free),
                            .by_key = g_hash_table_new(hash_pool, pools_equal)};
}

void pools_clear(struct pools *pools)
{
    g_hash_table_unref(pools->by_key);
    g_ptr_array_unref(pools->all);
}

static struct pool *pool_of(struct pools *pools, const struct event *event)
{
    struct pool key = {event_host(event), event->runtime, event->engine, .pid = event->pid};
    struct pool *pool = g_hash_table_lookup(pools->by_key, &key);

    if (pool || pools->all->len == MAX_POOLS)
        return pool;
    key.host = g_strdup(key.host);
    key.runtime = g_strdup(key.runtime);
    key.engine = g_strdup(key.engine);
    pool = g_memdup2(&key, sizeof key);
    g_hash_table_add(pools->by_key, pool);
    g_ptr_array_add(pools->all, pool);
    return pool;
}

bool is_alloc_or_free(const struct event *event)
{
    return event->kind == TT_KIND_MEMORY &&
           (strcmp(event->name, "alloc") == 0 || strcmp(event->name, "free") == 0);
}

const struct pool *pools_add(struct pools *pools, const struct event *event)
{
    const bool allocates = strcmp(event->name, "alloc") == 0;
    struct pool *pool = pool_of(pools, event);

    pools->overflowed |= !pool;
    if (!pool || event->status != STATUS_OK)
        return NULL;
    pool->allocations += allocates;
    pool->allocated_bytes += allocates ? event_amount(event, BYTES_KEY) : 0;
    pool->live_bytes = event_int(event, LIVE_BYTES_KEY, (int64_t)pool->live_bytes);
    pool->peak_bytes = MAX(pool->peak_bytes, pool->live_bytes);
    return pool;
}

void pools_remove(struct pools *pools, uint32_t pid)
{
    for (unsigned i = pools->all->len; i-- > 0;) {
        if (((const struct pool *)pools->all->pdata[i])->pid != pid)
            continue;
        g_hash_table_remove(pools->by_key, pools->all->pdata[i]);
        g_ptr_array_remove_index(pools->all, i);
    }
}
