#include "kernel/programs.h"

#include "kernel/features.h"
#include "kernel/kernel_types.h"
#include "kernel/links.h"
#include "target/process.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct programs {
    GHashTable *objects; /* by program */
    GHashTable *maps;    /* the first of each name */
    struct tt_control *control;
    int fixed_filter; /* a map */
    uint32_t ring_bytes;
    int kernel_types; /* or -1, and libbpf reads the kernel's own */
    GThreadPool *loader;
    GMutex lock; /* of the two tables */
};

/* libbpf's messages, with the verifier's log, are for those who work on the programs. */
static int print_for_debugging(enum libbpf_print_level level, const char *format, va_list arguments)
{
    return level != LIBBPF_DEBUG && g_getenv("TENSORTRACE_DEBUG")
               ? vfprintf(stderr, format, arguments)
               : 0;
}

static int configure(const struct programs *programs, struct bpf_object *object)
{
    struct bpf_program *first = bpf_object__next_program(object, NULL);
    struct bpf_map *map;
    int status = 0;

    if (bpf_program__type(first) == BPF_PROG_TYPE_KPROBE && feature_uprobe_multi())
        status = bpf_program__set_expected_attach_type(first, ATTACH_UPROBE_MULTI);
    bpf_object__for_each_map (map, object) {
        const struct bpf_map *shared = g_hash_table_lookup(programs->maps, bpf_map__name(map));
        if (!status && shared)
            status = bpf_map__reuse_fd(map, bpf_map__fd(shared));
        else if (!status && strcmp(bpf_map__name(map), "tt_events") == 0)
            status = bpf_map__set_max_entries(map, programs->ring_bytes);
        else if (!status && strcmp(bpf_map__name(map), FIXED_FILTER_SECTION) == 0)
            status = bpf_map__reuse_fd(map, programs->fixed_filter);
    }
    return status;
}

static void share_maps(struct programs *programs, const struct bpf_object *object)
{
    struct bpf_map *map;

    bpf_object__for_each_map (map, object) {
        if (!bpf_map__is_internal(map) &&
            !g_hash_table_contains(programs->maps, bpf_map__name(map)))
            g_hash_table_insert(programs->maps, (void *)bpf_map__name(map), map);
    }
}

struct bpf_object *programs_load(struct programs *programs, const struct program *program,
                                 GError **error)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&programs->lock);
    struct bpf_object *object = g_hash_table_lookup(programs->objects, program);
    g_autofree char *name = g_strconcat("tt_", program->name, NULL);
    g_autofree char *types = g_strdup_printf("/proc/self/fd/%d", programs->kernel_types);
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = name,
                .btf_custom_path = programs->kernel_types < 0 ? NULL : types);
    size_t size;

    if (object)
        return object;
    const void *bytecode = program->bytecode(&size);
    object = bpf_object__open_mem(bytecode, size, &options);
    int status = object ? configure(programs, object) : -errno;
    if (!status)
        status = bpf_object__load(object);
    if (status) {
        error_set(error, "cannot load the BPF program %s: %s; %s", name, g_strerror(-status),
                  status == -ENOMEM ? "try a smaller --buffer"
                                    : "run `tensortrace doctor`, or set TENSORTRACE_DEBUG=1 for "
                                      "the kernel's reason");
        bpf_object__close(object);
        return NULL;
    }
    share_maps(programs, object);
    g_hash_table_insert(programs->objects, (void *)program, object);
    return object;
}

/* A failure is ignored here: the caller's own programs_load() will fail again, and report it. */
static void load_in_background(void *program, void *programs)
{
    programs_load(programs, program, NULL);
}

void programs_preload(struct programs *programs, const struct program *program)
{
    g_thread_pool_push(programs->loader, (void *)program, NULL);
}

void *programs_map_value(struct programs *programs, const char *name, GError **error)
{
    void *value = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED,
                       programs_map_fd(programs, name), 0);

    if (value != MAP_FAILED)
        return value;
    error_set(error, "cannot map %s: %s", name, g_strerror(errno));
    return NULL;
}

static bool map_control(struct programs *programs, const struct tt_filter *filter, GError **error)
{
    if (!(programs->control = programs_map_value(programs, "tt_control", error)))
        return false;
    *programs->control =
        (struct tt_control){.filter = *filter,
                            .wake_bytes = programs->ring_bytes / 8,
                            .crowded_bytes = programs->ring_bytes / 8 * UINT64_C(7),
                            .pid_namespace = own_pid_namespace()};
    return true;
}

/* The verifier takes the value in a frozen, read-only map as a constant. -1 on failure. */
static int create_filter_map(const struct tt_filter *filter, GError **error)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_RDONLY_PROG);
    const uint32_t key = 0;
    const int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "tt_fixed_filter", sizeof key,
                                   sizeof *filter, 1, &options);

    if (map >= 0 && !bpf_map_update_elem(map, &key, filter, BPF_ANY) && !bpf_map_freeze(map))
        return map;
    error_set(error, "cannot create a BPF map: %s; run `tensortrace doctor`", g_strerror(errno));
    if (map >= 0)
        close(map);
    return -1;
}

struct programs *programs_new(const struct program *first, const struct tt_filter *filter,
                              uint32_t ring_bytes, GError **error)
{
    struct programs *programs = g_new(struct programs, 1);

    libbpf_set_print(print_for_debugging);
    *programs = (struct programs){
        .objects = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)bpf_object__close),
        .maps = g_hash_table_new(g_str_hash, g_str_equal),
        .fixed_filter = create_filter_map(filter, error),
        .ring_bytes = ring_bytes,
        .kernel_types = kernel_types_extract(),
        .loader = g_thread_pool_new(load_in_background, programs, 1, false, NULL)};
    if (programs->fixed_filter >= 0 && programs_load(programs, first, error) &&
        map_control(programs, filter, error))
        return programs;
    programs_free(programs);
    return NULL;
}

void programs_free(struct programs *programs)
{
    g_thread_pool_free(programs->loader, true, true);
    if (programs->control)
        munmap(programs->control, sizeof *programs->control);
    if (programs->fixed_filter >= 0)
        close(programs->fixed_filter);
    if (programs->kernel_types >= 0)
        close(programs->kernel_types);
    g_hash_table_unref(programs->maps);
    g_hash_table_unref(programs->objects);
    g_free(programs);
}

int programs_map_fd(struct programs *programs, const char *name)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&programs->lock);

    return bpf_map__fd(g_hash_table_lookup(programs->maps, name));
}

struct tt_control *programs_control(const struct programs *programs)
{
    return programs->control;
}
