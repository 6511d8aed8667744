#include "target/rank.h"

#include "target/process.h"

#include <string.h>

/* From a launcher to its ranks: DeepSpeed and mpirun have a helper between, and a script may wrap
 * either. */
#define MAX_GENERATIONS 3

#define MAX_LOCAL_RANKS 4096

/* In order of preference. Slurm or MPI may start one launcher on each host, and their rank is then
 * only the host's. */
static const struct {
    const char *rank, *count;
} launchers[] = {
    {"RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_NTASKS"},
};

static int number_in(const char *environment, size_t size, const char *name)
{
    const size_t length = strlen(name);
    guint64 number;

    for (const char *each = environment; each < environment + size; each += strlen(each) + 1)
        if (strncmp(each, name, length) == 0 && each[length] == '=' &&
            g_ascii_string_to_unsigned(each + length + 1, 10, 0, INT_MAX, &number, NULL))
            return (int)number;
    return NO_RANK;
}

static char *read_environment(pid_t pid, size_t *size)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/environ", pid);
    char *environment = NULL;

    *size = 0;
    g_file_get_contents(path, &environment, size, NULL);
    return environment;
}

int process_rank(pid_t pid)
{
    size_t size;
    g_autofree char *environment = read_environment(pid, &size);

    for (unsigned i = 0; size && i < G_N_ELEMENTS(launchers); i++) {
        const int rank = number_in(environment, size, launchers[i].rank);
        const int count = number_in(environment, size, launchers[i].count);
        if (rank != NO_RANK && rank < count)
            return count > 1 ? rank : NO_RANK;
    }
    return NO_RANK;
}

struct family {
    GArray *pids, *parents; /* of every process */
    GArray *ranks;
};

/* A launcher may have a rank of its own: that of its host. It is then known by a child with
 * another, and its children are all ranks. */
static void find_ranks(const struct family *family, pid_t parent, int own, unsigned generations)
{
    g_autoptr(GArray) children = g_array_new(false, false, sizeof(pid_t));
    bool is_launcher = false;

    for (unsigned i = 0; i < family->pids->len; i++)
        if (g_array_index(family->parents, pid_t, i) == parent)
            g_array_append_val(children, g_array_index(family->pids, pid_t, i));
    for (unsigned i = 0; i < children->len && !is_launcher; i++) {
        const int rank = process_rank(g_array_index(children, pid_t, i));
        is_launcher = rank != NO_RANK && rank != own;
    }
    for (unsigned i = 0; i < children->len; i++) {
        const pid_t child = g_array_index(children, pid_t, i);
        if (is_launcher && process_rank(child) != NO_RANK)
            g_array_append_val(family->ranks, child);
        else if (generations > 1)
            find_ranks(family, child, own, generations - 1);
    }
}

static bool has_pid(const GArray *pids, pid_t pid)
{
    for (unsigned i = 0; i < pids->len; i++)
        if (g_array_index(pids, pid_t, i) == pid)
            return true;
    return false;
}

void ranks_add_launched(GArray *pids, bool keep_launchers)
{
    g_autoptr(GArray) all = process_list(), parents = g_array_new(false, false, sizeof(pid_t));

    for (unsigned i = 0; i < all->len; i++) {
        const pid_t parent = process_status(g_array_index(all, pid_t, i)).parent;
        g_array_append_val(parents, parent);
    }
    for (unsigned i = pids->len; i-- > 0;) {
        const pid_t pid = g_array_index(pids, pid_t, i);
        g_autoptr(GArray) ranks = g_array_new(false, false, sizeof(pid_t));
        find_ranks(&(struct family){all, parents, ranks}, pid, process_rank(pid), MAX_GENERATIONS);
        if (!ranks->len)
            continue;
        notice("pid %d has launched %u rank%s", pid, ranks->len, ranks->len == 1 ? "" : "s");
        if (!keep_launchers)
            g_array_remove_index(pids, i);
        for (unsigned j = 0; j < ranks->len; j++)
            if (!has_pid(pids, g_array_index(ranks, pid_t, j)))
                g_array_append_val(pids, g_array_index(ranks, pid_t, j));
    }
}

/* The launcher that sets ROLE_RANK has all of the host's ranks as its own children. */
GArray *ranks_exited_beside(pid_t pid)
{
    size_t size;
    g_autofree char *environment = read_environment(pid, &size);
    const int rank = process_rank(pid), place = number_in(environment, size, "LOCAL_RANK");
    const int count = number_in(environment, size, "LOCAL_WORLD_SIZE");
    const pid_t launcher = process_status(pid).parent;
    GArray *exited = g_array_new(false, false, sizeof(int));

    if (number_in(environment, size, "ROLE_RANK") < 0 || place < 0 || place > rank ||
        count > MAX_LOCAL_RANKS || process_rank(launcher) == rank)
        return exited;
    g_autoptr(GHashTable) living = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) all = process_list();
    for (unsigned i = 0; i < all->len; i++)
        if (process_status(g_array_index(all, pid_t, i)).parent == launcher)
            g_hash_table_add(living, GINT_TO_POINTER(process_rank(g_array_index(all, pid_t, i))));
    for (int i = 0, each = rank - place; i < count && each < INT_MAX; i++, each++)
        if (!g_hash_table_contains(living, GINT_TO_POINTER(each)))
            g_array_append_val(exited, each);
    return exited;
}
