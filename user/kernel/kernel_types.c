#include "kernel/kernel_types.h"

#include <bpf/btf.h>
#include <glib.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/* The structs that bpf/ declares with preserve_access_index, except those embedded in one of
 * these. */
static const char *const used[] = {
    "task_struct",     "signal_struct", "pid",     "pid_namespace",  "bpf_ringbuf",
    "bpf_ringbuf_map", "mm_struct",     "nsproxy", "time_namespace", NULL};

struct extract {
    const struct btf *kernel;
    struct btf *copy;
    GHashTable *ids; /* in the copy, by those in the kernel's */
};

/* Copies a type and all that it embeds. Pointers become void pointers, as relocations ignore their
 * targets. */
static int copy_type(struct extract *extract, uint32_t original)
{
    const int resolved = btf__resolve_type(extract->kernel, original);
    const struct btf_type *type = btf__type_by_id(extract->kernel, resolved);
    int id = GPOINTER_TO_INT(g_hash_table_lookup(extract->ids, GINT_TO_POINTER(resolved)));

    if (id || !type)
        return id;
    id = btf_is_ptr(type) ? btf__add_ptr(extract->copy, 0)
                          : btf__add_type(extract->copy, extract->kernel, type);
    g_assert(id > 0);
    g_hash_table_insert(extract->ids, GINT_TO_POINTER(resolved), GINT_TO_POINTER(id));

    /* Each addition may move the copy's types. */
    if (btf_is_array(type)) {
        const struct btf_array array = {copy_type(extract, btf_array(type)->type),
                                        copy_type(extract, btf_array(type)->index_type),
                                        btf_array(type)->nelems};
        *btf_array(btf__type_by_id(extract->copy, id)) = array;
    }
    for (unsigned i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
        const int member = copy_type(extract, btf_members(type)[i].type);
        btf_members(btf__type_by_id(extract->copy, id))[i].type = member;
    }
    return id;
}

static int write_to_memory(const struct btf *types)
{
    uint32_t size;
    const void *bytes = btf__raw_data(types, &size);
    const int fd = memfd_create("tt_kernel_types", MFD_CLOEXEC);

    if (fd < 0 || write(fd, bytes, size) == size)
        return fd;
    close(fd);
    return -1;
}

int kernel_types_extract(void)
{
    struct btf *kernel = btf__load_vmlinux_btf();

    if (!kernel)
        return -1;
    struct extract extract = {kernel, btf__new_empty(), g_hash_table_new(NULL, NULL)};
    for (uint32_t id = 1; id < btf__type_cnt(kernel); id++) {
        const struct btf_type *type = btf__type_by_id(kernel, id);
        if (btf_is_struct(type) &&
            g_strv_contains(used, btf__name_by_offset(kernel, type->name_off)))
            copy_type(&extract, id);
    }
    const int fd = write_to_memory(extract.copy);
    g_hash_table_unref(extract.ids);
    btf__free(extract.copy);
    btf__free(kernel);
    return fd;
}
