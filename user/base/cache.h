/* Values by a 64-bit key, within a budget. The least recently used are dropped first. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The budget is in whatever unit cache_put() is given costs in. `free_value` may be NULL. */
struct cache *cache_new(size_t budget, GDestroyNotify free_value);
void cache_free(struct cache *cache);

/* NULL if there is none. The value lasts until the next cache_put(). */
void *cache_find(struct cache *cache, uint64_t key);

/* Takes ownership of the value, and replaces any other of this key. */
void cache_put(struct cache *cache, uint64_t key, void *value, size_t cost);

/* One key from two parts. Keys have enough bits that a collision can be ignored. */
static inline uint64_t cache_key(uint64_t first, uint64_t second)
{
    const uint64_t spread = UINT64_C(0x9e3779b97f4a7c15), mixed = first * spread;

    return (mixed ^ mixed >> 32) * spread + second;
}
