/* The stage that adds `live_bytes` to each alloc and free, and `bytes` to the free of a known
 * block. It keeps the blocks that were allocated during the trace: one pool for each process,
 * runtime and engine. */
#include "stages/pipeline.h"

#include <string.h>

/* Past these, an alloc is marked as cut and stays out of the totals. */
#define MAX_BLOCKS (1 << 20)
#define MAX_POOLS 4096

struct pool {
    uint32_t pid;
    const char *runtime, *engine;
    uint64_t since_ns;
    uint64_t live_bytes;
    GHashTable *blocks; /* sizes by address */
};

struct live_memory {
    struct stage stage;
    GHashTable *pools;
    unsigned blocks;
};

static unsigned pool_hash(const void *pointer)
{
    const struct pool *pool = pointer;

    return pool->pid ^ g_str_hash(pool->engine);
}

static gboolean pool_equal(const void *first, const void *second)
{
    const struct pool *one = first, *other = second;

    return one->pid == other->pid && strcmp(one->runtime, other->runtime) == 0 &&
           strcmp(one->engine, other->engine) == 0;
}

static void pool_free(void *pointer)
{
    struct pool *pool = pointer;

    g_hash_table_unref(pool->blocks);
    g_free((char *)pool->runtime);
    g_free((char *)pool->engine);
    g_free(pool);
}

static struct pool *pool_of(struct live_memory *memory, const struct event *event)
{
    const struct pool key = {.pid = event->pid, .runtime = event->runtime, .engine = event->engine};
    struct pool *pool = g_hash_table_lookup(memory->pools, &key);

    if (pool || g_hash_table_size(memory->pools) == MAX_POOLS)
        return pool;
    pool = g_new(struct pool, 1);
    *pool = (struct pool){.pid = event->pid,
                          .runtime = g_strdup(event->runtime),
                          .engine = g_strdup(event->engine),
                          .since_ns = event->time_ns,
                          .blocks = g_hash_table_new(NULL, NULL)};
    g_hash_table_add(memory->pools, pool);
    return pool;
}

static void account(struct live_memory *memory, struct event *event)
{
    const bool alloc = strcmp(event->name, "alloc") == 0;
    const int64_t bytes = event_int(event, BYTES_KEY, -1);
    void *address = (void *)event_int(event, ADDRESS_KEY, 0), *known;

    if ((!alloc && strcmp(event->name, "free") != 0) || !address || event->status != STATUS_OK)
        return;
    struct pool *pool = pool_of(memory, event);
    event->cut |= !pool;
    if (!pool)
        return;
    /* An alloc at a known address means that its free passed unseen. */
    if (g_hash_table_steal_extended(pool->blocks, address, NULL, &known)) {
        memory->blocks--;
        pool->live_bytes -= (uintptr_t)known;
        if (!alloc && bytes < 0)
            event_add_int(event, BYTES_KEY, (intptr_t)known);
    }
    if (alloc && memory->blocks == MAX_BLOCKS) {
        event->cut = true;
    } else if (alloc && bytes >= 0) {
        g_hash_table_insert(pool->blocks, address, (void *)bytes);
        memory->blocks++;
        pool->live_bytes += bytes;
    }
    event_add_int(event, LIVE_BYTES_KEY, (int64_t)pool->live_bytes);
}

static void end(struct stage *stage, struct event *event)
{
    if (event->kind == TT_KIND_MEMORY)
        account((struct live_memory *)stage, event);
    stage_end(stage->next, event);
}

static void reset(struct stage *stage, uint32_t pid, uint64_t time_ns)
{
    struct live_memory *memory = (struct live_memory *)stage;
    GHashTableIter pools;
    struct pool *pool;

    g_hash_table_iter_init(&pools, memory->pools);
    while (g_hash_table_iter_next(&pools, (void **)&pool, NULL)) {
        if ((pid && pool->pid != pid) || pool->since_ns > time_ns)
            continue;
        memory->blocks -= g_hash_table_size(pool->blocks);
        g_hash_table_iter_remove(&pools);
    }
    stage_reset(stage->next, pid, time_ns);
}

static void live_memory_free(struct stage *stage)
{
    g_hash_table_unref(((struct live_memory *)stage)->pools);
    g_free(stage);
}

static struct stage *new_stage(const struct delivery *delivery)
{
    if (!(delivery->selection->filter.kinds & KIND_BIT(TT_KIND_MEMORY)))
        return NULL;
    struct live_memory *memory = g_new(struct live_memory, 1);

    *memory = (struct live_memory){
        {.end = end, .reset = reset, .free = live_memory_free},
        .pools = g_hash_table_new_full(pool_hash, pool_equal, pool_free, NULL)};
    return &memory->stage;
}

/* If an alloc or a free can be shown, probe all of both, whatever -n and --min-time say. */
static void add_needs(struct selection *probed)
{
    if (!selection_wants(probed, TT_KIND_MEMORY, TT_MEMORY, "alloc") &&
        !selection_wants(probed, TT_KIND_MEMORY, TT_MEMORY, "free"))
        return;
    probed->filter.min_ns = 0;
    if (probed->globs->len) {
        g_ptr_array_add(probed->globs, g_strdup("alloc"));
        g_ptr_array_add(probed->globs, g_strdup("free"));
    }
}

const struct stage_type live_memory_stage = {new_stage, add_needs, .is_recorded = true};
