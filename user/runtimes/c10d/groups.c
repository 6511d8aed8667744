#include "runtimes/c10d/groups.h"

#include "runtimes/c10d/library.h"

#include <unistd.h>

#define CORE_LIBRARY "libtorch_cpu.so"

static void library_free(void *pointer)
{
    struct library *library = pointer;

    elf_file_free(library->file);
    g_free(library->gloo);
    g_free(library->recorder);
    g_hash_table_unref(library->tags);
    g_free(library);
}

static struct library *open_library(GHashTable *libraries, pid_t pid, const struct mapping *mapping,
                                    GError **error)
{
    g_autofree char *key = g_strdup_printf("%lx:%lx", mapping->device, mapping->inode);
    struct library *library = g_hash_table_lookup(libraries, key);

    if (library)
        return library;
    const int place = process_locate_mapping(pid, mapping, &(struct stat){0});
    const int fd = place < 0 ? -1 : process_open_located(place);
    if (place >= 0)
        close(place);
    if (fd < 0) {
        error_set(error, "cannot open %s", mapping->path);
        return NULL;
    }
    struct elf_file *file = elf_file_open(fd, mapping->path, error);
    if (!file)
        return NULL;
    library = g_new(struct library, 1);
    *library = (struct library){file, .tags = g_hash_table_new(NULL, NULL)};
    g_hash_table_insert(libraries, g_steal_pointer(&key), library);
    return library;
}

bool has_thread_in(const GArray *threads, const char *text)
{
    FOR_EACH (const struct job_thread, thread, threads)
        if (thread_is_in(thread, text))
            return true;
    return false;
}

static bool is_named(const struct mapping *mapping, const char *name)
{
    return g_str_has_prefix(strrchr(mapping->path, '/') + 1, name);
}

static bool has_backend(const struct job_rank *process, const char *backend)
{
    FOR_EACH (const struct rank_group, group, process->groups)
        if (g_str_has_prefix(group->backend, backend))
            return true;
    return false;
}

/* Every backend has threads of its own. A fork has none of them, but has a stale copy of the
 * memory. */
static bool read_groups(void **memo, const GArray *threads, struct job_rank *process,
                        GError **error)
{
    const pid_t pid = (pid_t)process->pid;
    const bool has_nccl = has_thread_in(threads, "ProcessGroupNCCL");

    if (!has_thread_in(threads, "c10d::"))
        return true;
    g_autoptr(GArray) mappings = process_mappings(pid, error);
    if (!mappings)
        return false;
    *memo = *memo ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, library_free);
    FOR_EACH (const struct mapping, mapping, mappings) {
        const bool is_core = is_named(mapping, CORE_LIBRARY);
        if (!is_core && !(has_nccl && (is_named(mapping, "libtorch_cuda.so") ||
                                       is_named(mapping, "libtorch_hip.so"))))
            continue;
        struct loaded loaded = {pid, .library = open_library(*memo, pid, mapping, error)};
        if (!loaded.library)
            return false;
        loaded.bias =
            mapping->start - elf_address_of_mapping(loaded.library->file, mapping->offset);
        if (!recorder_read(&loaded, process, error) ||
            (is_core && !gloo_read(&loaded, threads, process, error)))
            return false;
    }
    if (has_nccl && !has_backend(process, "nccl"))
        notice_once("warning: no collective of NCCL is found in a flight recorder; that takes "
                    "PyTorch 2.8 or later, and before 2.11 a TORCH_FR_BUFFER_SIZE such as 2000");
    return true;
}

void rank_group_set_members(struct rank_group *group, const GArray *ranks)
{
    FOR_EACH (const uint64_t, rank, ranks)
        if (*rank >= MAX_JOB_RANKS)
            return;
    FOR_EACH (const uint64_t, rank, ranks)
        g_array_append_vals(group->members, &(int){(int)*rank}, 1);
    group->size = ranks->len;
}

bool has_equal_results(const char *name)
{
    static const char *const kinds[] = {":all_reduce", ":reduce",           ":broadcast",
                                        ":all_gather", ":_all_gather_base", NULL};

    return g_strv_contains(kinds, strchr(name, ':') ?: "");
}

const struct group_reader c10d_group_reader = {read_groups, (GDestroyNotify)g_hash_table_unref};
