/* Nothing leads from a kernel to the wrapper that names it, and a cache may hold the wrappers of
 * many jobs. So wrappers are read from the newest until one quotes the kernel, and each only
 * once. */
#include "runtimes/inductor/cache.h"

#include "base/cache.h"
#include "base/clock.h"
#include "runtimes/inductor/generated_code.h"
#include "target/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#define MAX_FILE_BYTES (32 << 20)
#define MAX_SEARCH_BYTES (256 << 20)
#define MAX_ENTRIES 200000 /* of folders, in one search */
#define MAX_REMEMBERED 200000
#define SHORT_HASH 8

/* Shared by probes and samples, which must agree on a kernel's name. The keys are of a cache and a
 * kernel's source; or of a wrapper that has been read, which then has no value. */
static GHashTable *remembered;
G_LOCK_DEFINE_STATIC(remembered);

struct search {
    int cache;
    uint64_t cache_key;
    uid_t owner;      /* of the kernel's library; the files of others are not read */
    GArray *wrappers; /* that have not been read */
    unsigned entries;
};

struct wrapper {
    char *path; /* in the cache */
    uint64_t key, written_ns;
    off_t size;
};

static uint64_t key_of_text(uint64_t key, const char *text)
{
    for (; *text; text++)
        key = cache_key(key, *text);
    return key;
}

static uint64_t key_of_file(const struct stat *status)
{
    return cache_key(status->st_dev, status->st_ino);
}

static bool is_readable(const struct search *search, const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_uid == search->owner &&
           status->st_size <= MAX_FILE_BYTES;
}

/* NULL on failure. */
static char *read_file(const struct search *search, const char *path)
{
    const int place = locate_inside(search->cache, path);
    struct stat status;

    if (place < 0)
        return NULL;
    const int fd =
        !fstat(place, &status) && is_readable(search, &status) ? process_open_located(place) : -1;
    close(place);
    if (fd < 0)
        return NULL;
    char *text = g_malloc(status.st_size + 1);
    const ssize_t size = read(fd, text, status.st_size);
    text[MAX(size, 0)] = '\0';
    close(fd);
    return text;
}

static DIR *open_folder(int parent, const char *name)
{
    const int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    return fd < 0 ? NULL : fdopendir(fd);
}

/* NULL at the end of the folder, which it then closes. */
static const char *next_entry(struct search *search, DIR *folder)
{
    const struct dirent *entry = search->entries++ < MAX_ENTRIES ? readdir(folder) : NULL;

    if (!entry)
        closedir(folder);
    return entry ? entry->d_name : NULL;
}

static void list_folder(struct search *search, const char *folder_name)
{
    DIR *folder = open_folder(search->cache, folder_name);
    struct stat status;

    for (const char *name; folder && (name = next_entry(search, folder));) {
        if (!g_str_has_suffix(name, ".py") ||
            fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW) ||
            !is_readable(search, &status))
            continue;
        /* Its name is a hash of its text. */
        struct wrapper wrapper = {.key = key_of_text(search->cache_key, name),
                                  status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec,
                                  status.st_size};
        if (g_hash_table_contains(remembered, GSIZE_TO_POINTER(wrapper.key)))
            continue;
        wrapper.path = g_build_filename(folder_name, name, NULL);
        g_array_append_val(search->wrappers, wrapper);
    }
}

static int by_age(const void *first, const void *second)
{
    const struct wrapper *a = first, *b = second;

    return (a->written_ns < b->written_ns) - (a->written_ns > b->written_ns);
}

static void clear_wrapper(void *wrapper)
{
    g_free(((struct wrapper *)wrapper)->path);
}

static void list_wrappers(struct search *search)
{
    DIR *cache = open_folder(search->cache, ".");

    g_array_set_clear_func(search->wrappers, clear_wrapper);
    for (const char *name; cache && (name = next_entry(search, cache));)
        if (strlen(name) == 2 && *name != '.')
            list_folder(search, name);
    g_array_sort(search->wrappers, by_age);
}

static void remember_name(const char *name, const char *source, void *search)
{
    void *key = GSIZE_TO_POINTER(key_of_text(((struct search *)search)->cache_key, source));

    if (!g_hash_table_contains(remembered, key))
        g_hash_table_insert(remembered, key, g_strdup(name));
}

static void read_wrappers_until(struct search *search, const void *key)
{
    g_autoptr(GArray) wrappers = g_array_new(false, false, sizeof(struct wrapper));
    off_t bytes = 0;

    search->wrappers = wrappers;
    list_wrappers(search);
    for (unsigned i = 0; i < wrappers->len && !g_hash_table_contains(remembered, key); i++) {
        const struct wrapper *wrapper = &g_array_index(wrappers, struct wrapper, i);
        if ((bytes += wrapper->size) > MAX_SEARCH_BYTES)
            break;
        g_autofree char *text = read_file(search, wrapper->path);
        if (text)
            wrapper_visit_kernels(text, remember_name, search);
        g_hash_table_insert(remembered, GSIZE_TO_POINTER(wrapper->key), NULL);
    }
}

static char *find_name(struct search *search, const char *source)
{
    const void *key = GSIZE_TO_POINTER(key_of_text(search->cache_key, source));

    G_LOCK(remembered);
    if (!remembered)
        remembered = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    if (g_hash_table_size(remembered) > MAX_REMEMBERED)
        g_hash_table_remove_all(remembered);
    if (!g_hash_table_contains(remembered, key))
        read_wrappers_until(search, key);
    char *name = g_strdup(g_hash_table_lookup(remembered, key));
    G_UNLOCK(remembered);
    return name;
}

/* The text of the file from which the library was built, or NULL. */
static char *read_kernel_file(struct search *search, const struct elf_file *library,
                              const char *cache_path)
{
    const char *in_cache = library->path + strlen(cache_path), *suffix = g_strrstr(in_cache, ".so");
    struct stat cache, file;

    if (!suffix || fstat(search->cache, &cache) || fstat(library->fd, &file))
        return NULL;
    g_autofree char *path = g_strdup_printf("%.*s.cpp", (int)(suffix - in_cache), in_cache);
    search->cache_key = key_of_file(&cache);
    search->owner = file.st_uid;
    return read_file(search, path);
}

char *inductor_cache_look_up(const struct elf_file *library, uint8_t uses[INDUCTOR_MAX_OBJECTS])
{
    g_autofree char *folder = g_path_get_dirname(library->path);
    g_autofree char *cache_path = g_path_get_dirname(folder);
    g_autofree char *hash = g_path_get_basename(library->path);
    struct search search = {
        .cache = *library->path == '/' ? process_locate_path(library->mapped_by, cache_path) : -1};
    g_autofree char *file =
        search.cache < 0 ? NULL : read_kernel_file(&search, library, cache_path);
    const char *source = file ? kernel_file_source(file) : "";
    char *name = *source ? find_name(&search, source) : NULL;

    if (search.cache >= 0)
        close(search.cache);
    if (uses)
        kernel_source_uses(source, uses);
    if (name)
        return name;
    notice_once("%s: some kernels are named after their files, since their sources are not there",
                cache_path);
    return g_strdup_printf("cpp_kernel_%.*s", SHORT_HASH, hash);
}
