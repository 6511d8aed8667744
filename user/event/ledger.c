#include "event/ledger.h"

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

struct ledger {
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

struct ledger *ledger_new(void)
{
    struct ledger *ledger = g_new0(struct ledger, 1);

    ledger->pools = g_hash_table_new_full(pool_hash, pool_equal, pool_free, NULL);
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    g_hash_table_unref(ledger->pools);
    g_free(ledger);
}

static struct pool *pool_of(struct ledger *ledger, const struct event *event)
{
    const struct pool key = {.pid = event->pid, .runtime = event->runtime, .engine = event->engine};
    struct pool *pool = g_hash_table_lookup(ledger->pools, &key);

    if (pool || g_hash_table_size(ledger->pools) == MAX_POOLS)
        return pool;
    pool = g_new(struct pool, 1);
    *pool = (struct pool){.pid = event->pid,
                          .runtime = g_strdup(event->runtime),
                          .engine = g_strdup(event->engine),
                          .since_ns = event->time_ns,
                          .blocks = g_hash_table_new(NULL, NULL)};
    g_hash_table_add(ledger->pools, pool);
    return pool;
}

void ledger_enter(struct ledger *ledger, struct event *event)
{
    const bool alloc = strcmp(event->name, "alloc") == 0;
    const int64_t bytes = event_int(event, "bytes", -1);
    void *address = (void *)event_int(event, "address", 0), *known;

    if ((!alloc && strcmp(event->name, "free") != 0) || !address || event->status != STATUS_OK)
        return;
    struct pool *pool = pool_of(ledger, event);
    event->cut |= !pool;
    if (!pool)
        return;
    /* An alloc at a known address means that its free passed unseen. */
    if (g_hash_table_steal_extended(pool->blocks, address, NULL, &known)) {
        ledger->blocks--;
        pool->live_bytes -= (uintptr_t)known;
        if (!alloc && bytes < 0)
            event_add_int(event, "bytes", (intptr_t)known);
    }
    if (alloc && ledger->blocks == MAX_BLOCKS) {
        event->cut = true;
    } else if (alloc && bytes >= 0) {
        g_hash_table_insert(pool->blocks, address, (void *)bytes);
        ledger->blocks++;
        pool->live_bytes += bytes;
    }
    event_add_int(event, "live_bytes", (int64_t)pool->live_bytes);
}

void ledger_end_process(struct ledger *ledger, uint32_t pid, uint64_t time_ns)
{
    GHashTableIter pools;
    struct pool *pool;

    g_hash_table_iter_init(&pools, ledger->pools);
    while (g_hash_table_iter_next(&pools, (void **)&pool, NULL)) {
        if ((pid && pool->pid != pid) || pool->since_ns > time_ns)
            continue;
        ledger->blocks -= g_hash_table_size(pool->blocks);
        g_hash_table_iter_remove(&pools);
    }
}
