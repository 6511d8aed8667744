#include "kernel/map_entries.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

/* Keys that were added together. There can be thousands, so they are also deleted together. */
struct batch {
    int map;
    uint32_t count;
    uint32_t *keys;
};

struct map_entries {
    const struct bpf_object *program;
    GArray *batches;
};

struct map_entries *map_entries_new(const struct bpf_object *program)
{
    struct map_entries *stored = g_new(struct map_entries, 1);

    *stored = (struct map_entries){program, g_array_new(false, false, sizeof(struct batch))};
    return stored;
}

void map_entries_free(struct map_entries *stored)
{
    for (unsigned i = 0; i < stored->batches->len; i++) {
        const struct batch *batch = &g_array_index(stored->batches, struct batch, i);
        /* The kernel stops at a key that is missing, and says how many it deleted. */
        for (uint32_t done = 0, count; done < batch->count; done += count + 1) {
            count = batch->count - done;
            bpf_map_delete_batch(batch->map, batch->keys + done, &count, NULL);
        }
        g_free(batch->keys);
    }
    g_array_unref(stored->batches);
    g_free(stored);
}

bool map_entries_add_many(struct map_entries *stored, const char *map, const uint32_t *keys,
                          const void *values, uint32_t count, GError **error)
{
    const int fd = bpf_object__find_map_fd_by_name(stored->program, map);
    const struct batch batch = {fd, count, g_memdup2(keys, count * sizeof *keys)};

    g_array_append_val(stored->batches, batch);
    const int status = bpf_map_update_batch(fd, keys, values, &count, NULL);
    return !status || fail(error, "cannot write the map %s: %s", map, g_strerror(-status));
}

bool map_entries_add(struct map_entries *stored, const char *map, uint32_t key, const void *value,
                     size_t size, GError **error)
{
    g_assert(size == bpf_map__value_size(bpf_object__find_map_by_name(stored->program, map)));
    return map_entries_add_many(stored, map, &key, value, 1, error);
}
