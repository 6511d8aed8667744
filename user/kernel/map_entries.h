/* What one source has stored in the maps of its BPF program. Freeing this deletes the entries. */
#pragma once

#include "base/error.h"

struct bpf_object;

struct map_entries *map_entries_new(const struct bpf_object *program);
void map_entries_free(struct map_entries *stored);

/* `size` is checked against the map's. */
bool map_entries_add(struct map_entries *stored, const char *map, uint32_t key, const void *value,
                     size_t size, GError **error);
bool map_entries_add_many(struct map_entries *stored, const char *map, const uint32_t *keys,
                          const void *values, uint32_t count, GError **error);
