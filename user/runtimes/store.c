#include "runtimes/runtime.h"

#include <bpf/libbpf.h>

bool program_store(const struct bpf_object *program, const char *map, uint32_t key,
                   const void *value, size_t size, GError **error)
{
    const int status = bpf_map__update_elem(bpf_object__find_map_by_name(program, map), &key,
                                            sizeof key, value, size, BPF_ANY);

    return !status || fail(error, "cannot write the map %s: %s", map, g_strerror(-status));
}
