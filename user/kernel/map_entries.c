#include "kernel/map_entries.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

struct entry {
    int map;
    uint32_t key;
};

struct map_entries {
    const struct bpf_object *program;
    GArray *entries;
};

struct map_entries *map_entries_new(const struct bpf_object *program)
{
    struct map_entries *stored = g_new(struct map_entries, 1);

    *stored = (struct map_entries){program, g_array_new(false, false, sizeof(struct entry))};
    return stored;
}

void map_entries_free(struct map_entries *stored)
{
    for (unsigned i = 0; i < stored->entries->len; i++) {
        const struct entry *entry = &g_array_index(stored->entries, struct entry, i);
        bpf_map_delete_elem(entry->map, &entry->key);
    }
    g_array_unref(stored->entries);
    g_free(stored);
}

bool map_entries_add_many(struct map_entries *stored, const char *map, const uint32_t *keys,
                          const void *values, uint32_t count, GError **error)
{
    const int fd = bpf_object__find_map_fd_by_name(stored->program, map);

    for (uint32_t i = 0; i < count; i++)
        g_array_append_vals(stored->entries, &(struct entry){fd, keys[i]}, 1);
    const int status = bpf_map_update_batch(fd, keys, values, &count, NULL);
    return !status || fail(error, "cannot write the map %s: %s", map, g_strerror(-status));
}

bool map_entries_add(struct map_entries *stored, const char *map, uint32_t key, const void *value,
                     size_t size, GError **error)
{
    g_assert(size == bpf_map__value_size(bpf_object__find_map_by_name(stored->program, map)));
    return map_entries_add_many(stored, map, &key, value, 1, error);
}
