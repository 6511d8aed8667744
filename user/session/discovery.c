#include "session/discovery.h"

#include "base/clock.h"
#include "target/cgroup.h"

#include <unistd.h>

#define POLL_NS (80 * NS_PER_MS)

static bool enter(const struct discovery *discovery, pid_t pid)
{
    return pid && pid != getpid() && process_table_add(discovery->table, pid);
}

/* A pid may be reused until it is in the process table. So a process that was found is added to the
 * table first, then checked again, and only then followed. */
static void confirm(const struct discovery *discovery, pid_t pid, bool belongs, uint64_t since_ns)
{
    if (belongs)
        follower_add(discovery->follower, pid, since_ns, false);
    else
        process_table_remove(discovery->table, pid);
}

static void find_members(struct discovery *discovery, uint64_t since_ns)
{
    g_autoptr(GHashTable) members = cgroup_members(discovery->targets->cgroup);
    g_autoptr(GList) pids = members ? g_hash_table_get_keys(members) : NULL, entered = NULL;

    discovery->has_cgroup = members;
    if (members && g_hash_table_contains(members, 0) && !discovery->warned_of_outsiders) {
        notice("warning: the cgroup has processes outside this pid namespace, which are not "
               "traced; run the tracer on the host");
        discovery->warned_of_outsiders = true;
    }
    for (const GList *each = pids; each; each = each->next)
        if (!follower_find(discovery->follower, GPOINTER_TO_INT(each->data)) &&
            enter(discovery, GPOINTER_TO_INT(each->data)))
            entered = g_list_prepend(entered, each->data);

    /* A member that has ended meanwhile is followed all the same, so that its gap is reported. */
    g_autoptr(GHashTable) still = entered ? cgroup_members(discovery->targets->cgroup) : NULL;
    for (const GList *each = entered; each; each = each->next) {
        const pid_t pid = GPOINTER_TO_INT(each->data);
        confirm(discovery, pid,
                (still && g_hash_table_contains(still, each->data)) || process_has_ended(pid),
                since_ns);
    }
}

static bool has_followed_parent(const struct discovery *discovery, pid_t pid)
{
    return process_table_find(discovery->table, process_status(pid).parent);
}

/* Repeats until nothing is new: a process may have forked before it was added to the table. */
static void find_descendants(const struct discovery *discovery)
{
    for (bool again = true; again;) {
        g_autoptr(GArray) pids = process_list();
        again = false;
        for (unsigned i = 0; i < pids->len; i++) {
            const pid_t pid = g_array_index(pids, pid_t, i);
            if (!has_followed_parent(discovery, pid) || !enter(discovery, pid))
                continue;
            confirm(discovery, pid, has_followed_parent(discovery, pid), 0);
            again = true;
        }
    }
}

bool discovery_start(struct discovery *discovery, GError **error)
{
    const struct targets *targets = discovery->targets;

    for (unsigned i = 0; i < targets->pids->len; i++) {
        const pid_t pid = g_array_index(targets->pids, pid_t, i);
        if (!process_check(pid, error))
            return false;
        if (enter(discovery, pid))
            follower_add(discovery->follower, pid, 0, true);
    }
    discovery->polled_ns = monotonic_ns();
    if (targets->cgroup)
        find_members(discovery, 0);
    if (targets->follow)
        find_descendants(discovery);
    return true;
}

void discovery_poll(struct discovery *discovery)
{
    const uint64_t since_ns = discovery->polled_ns;

    if (!discovery->targets->cgroup || monotonic_ns() < since_ns + POLL_NS)
        return;
    discovery->polled_ns = monotonic_ns();
    find_members(discovery, since_ns);
}

static bool shares_a_runtime(const struct tracee *parent, pid_t child)
{
    g_autoptr(GArray) mappings = process_mappings(child, NULL);

    for (unsigned i = 0; mappings && i < mappings->len; i++)
        if (tracee_has_runtime(parent, &g_array_index(mappings, struct mapping, i)))
            return true;
    return false;
}

/* A launcher may have loaded the runtime without using it, so a child with the same runtime counts
 * too. */
void discovery_hint_at_children(const struct discovery *discovery)
{
    const struct targets *targets = discovery->targets;
    g_autoptr(GArray) pids = targets->pids->len && !targets->follow ? process_list() : NULL;

    for (unsigned i = 0; pids && i < pids->len; i++) {
        const pid_t pid = g_array_index(pids, pid_t, i);
        const struct tracee *parent =
            follower_find(discovery->follower, process_status(pid).parent);
        if (!parent || pid == getpid() || follower_find(discovery->follower, pid) ||
            (tracee_has_runtime(parent, NULL) && !shares_a_runtime(parent, pid)))
            continue;
        notice("pid %d has child processes, such as %d, which are not traced; add -F if they do "
               "the work",
               parent->pid, pid);
        return;
    }
}
