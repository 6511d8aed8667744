#include "target/census.h"

#include <dirent.h>
#include <sys/types.h>

struct census {
    GHashTable *inodes; /* of each pid's folder in /proc; a reused pid gets a new one */
};

struct census *census_new(void)
{
    struct census *census = g_new(struct census, 1);

    census->inodes = g_hash_table_new(NULL, NULL);
    return census;
}

void census_free(struct census *census)
{
    g_hash_table_unref(census->inodes);
    g_free(census);
}

GArray *census_newcomers(struct census *census)
{
    GArray *newcomers = g_array_new(false, false, sizeof(pid_t));
    DIR *proc = opendir("/proc");

    if (!proc)
        return newcomers;
    g_autoptr(GHashTable) before = census->inodes;
    census->inodes = g_hash_table_new(NULL, NULL);
    for (const struct dirent *entry; (entry = readdir(proc));) {
        const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        void *inode = GSIZE_TO_POINTER(entry->d_ino);
        if (!pid)
            continue;
        g_hash_table_insert(census->inodes, GINT_TO_POINTER(pid), inode);
        if (inode != g_hash_table_lookup(before, GINT_TO_POINTER(pid)))
            g_array_append_val(newcomers, pid);
    }
    closedir(proc);
    return newcomers;
}
