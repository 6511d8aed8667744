#include "runtimes/catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_SOURCES (UINT16_MAX + 1)

struct entry {
    struct elf_file *file; /* kept open only if it has sources */
    GPtrArray *sources;
};

struct catalog {
    const struct selection *selection;
    GHashTable *entries; /* by device, inode and modification time */
    GPtrArray *none;
    unsigned source_count, refusals;
    bool lacks_rights;
    struct source *by_id[MAX_SOURCES];
};

static void source_free(void *pointer)
{
    struct source *source = pointer;

    if (source->state && source->runtime->free_state)
        source->runtime->free_state(source->state);
    plan_clear(&source->plan);
    g_ptr_array_unref(source->names);
    g_free(source->version);
    g_free(source->summary);
    g_free(source);
}

static void entry_free(void *pointer)
{
    struct entry *entry = pointer;

    g_ptr_array_unref(entry->sources);
    g_clear_pointer(&entry->file, elf_file_free);
    g_free(entry);
}

struct catalog *catalog_new(const struct selection *selection)
{
    struct catalog *catalog = g_new0(struct catalog, 1);

    catalog->entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, entry_free);
    catalog->selection = selection;
    catalog->none = g_ptr_array_new();
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    g_hash_table_unref(catalog->entries);
    g_ptr_array_unref(catalog->none);
    g_free(catalog);
}

static bool is_of_interest(const struct catalog *catalog, const struct runtime *runtime)
{
    return runtime->role != ROLE_ADAPTER || !catalog->selection ||
           selection_has_runtime(catalog->selection, runtime->name);
}

static void try_runtime(struct catalog *catalog, struct entry *entry, const struct runtime *runtime)
{
    struct source *source = g_new(struct source, 1);
    g_autoptr(GError) error = NULL;

    *source = (struct source){.id = catalog->source_count,
                              .runtime = runtime,
                              .file = entry->file,
                              .names = g_ptr_array_new_with_free_func(g_free)};
    plan_init(&source->plan, entry->file);
    if (!runtime->recognise(source, &error) ||
        (catalog->source_count == MAX_SOURCES && !fail(&error, "too many files are traced"))) {
        if (error && is_of_interest(catalog, runtime)) {
            notice("%s: %s", entry->file->path, error->message);
            catalog->refusals++;
        }
        source_free(source);
        return;
    }
    if (!source->names->len)
        g_ptr_array_add(source->names, g_strdup(runtime->name));
    g_ptr_array_add(entry->sources, source);
    g_atomic_pointer_set(&catalog->by_id[source->id], source);
    catalog->source_count++;
}

/* Takes the descriptor. The modification time tells a file from a later one with the same inode. */
static const GPtrArray *examine(struct catalog *catalog, int fd, const char *path, GError **error)
{
    struct stat status = {0};

    fstat(fd, &status);
    g_autofree char *key = g_strdup_printf("%lx:%lx:%lx.%lx", status.st_dev, status.st_ino,
                                           status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    struct entry *entry = g_hash_table_lookup(catalog->entries, key);
    if (entry) {
        close(fd);
        return entry->sources;
    }
    entry = g_new(struct entry, 1);
    *entry =
        (struct entry){elf_file_open(fd, path, error), g_ptr_array_new_with_free_func(source_free)};
    g_hash_table_insert(catalog->entries, g_steal_pointer(&key), entry);
    if (!entry->file)
        return NULL;
    for (const struct runtime *const *runtime = runtimes; *runtime; runtime++)
        try_runtime(catalog, entry, *runtime);
    if (!entry->sources->len)
        g_clear_pointer(&entry->file, elf_file_free);
    return entry->sources;
}

const GPtrArray *catalog_examine_mapping(struct catalog *catalog, pid_t pid,
                                         const struct mapping *mapping)
{
    const int fd = process_open_mapping(pid, mapping);

    if (fd < 0 && errno == EACCES && !catalog->lacks_rights) {
        notice("no rights to open %s of pid %d, so files like it are not traced; run with sudo, "
               "or see `tensortrace doctor`",
               mapping->path, pid);
        catalog->lacks_rights = true;
    }
    const GPtrArray *sources = fd < 0 ? NULL : examine(catalog, fd, mapping->path, NULL);

    /* JIT code and devices are mapped like libraries, and libraries may be unmapped meanwhile. */
    return sources ? sources : catalog->none;
}

const GPtrArray *catalog_examine_file(struct catalog *catalog, const char *path, GError **error)
{
    const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd >= 0)
        return examine(catalog, fd, path, error);
    error_set(error, "cannot open %s: %s", path, g_strerror(errno));
    return NULL;
}

struct source *catalog_source(struct catalog *catalog, uint16_t id)
{
    return g_atomic_pointer_get(&catalog->by_id[id]);
}

bool catalog_has_refusals(const struct catalog *catalog)
{
    return catalog->refusals || catalog->lacks_rights;
}
