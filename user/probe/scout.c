#include "probe/scout.h"

#include "base/clock.h"
#include "target/census.h"
#include "target/cgroup.h"

/* As seldom as will notice a process within 100 ms: each look may preempt a busy target. */
#define POLL_MS 90

/* How often to look for children that are not followed. Clearing their probes costs as much as
 * attaching, so a burst of forks should share one sweep. */
#define SWEEP_MS 500

struct scout {
    struct attacher *attacher;
    struct reader *reader;
    const struct targets *targets;
    struct census *census;
    GHashTable *images; /* by pid, as last scanned */
    uint64_t polled_ns, counted_ns;
    bool has_cgroup, warned_of_outsiders;
};

struct scout *scout_new(struct attacher *attacher, struct reader *reader,
                        const struct targets *targets)
{
    struct scout *scout = g_new(struct scout, 1);

    *scout = (struct scout){.attacher = attacher,
                            .reader = reader,
                            .targets = targets,
                            .census = census_new(),
                            .images = g_hash_table_new(NULL, NULL)};
    return scout;
}

void scout_free(struct scout *scout)
{
    census_free(scout->census);
    g_hash_table_unref(scout->images);
    g_free(scout);
}

static uint64_t known_image(const struct scout *scout, pid_t pid)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(scout->images, GINT_TO_POINTER(pid)));
}

static bool was_given(const struct scout *scout, pid_t pid)
{
    const GArray *pids = scout->targets->pids;

    for (unsigned i = 0; i < pids->len; i++)
        if (g_array_index(pids, pid_t, i) == pid)
            return true;
    return false;
}

bool scout_scan(struct scout *scout, pid_t pid, uint64_t since_ns, GError **error)
{
    const uint64_t image = process_lineage(pid).image, known = known_image(scout, pid);
    g_autoptr(GError) trouble = NULL;

    if (image && known && image != known) {
        attacher_unlink(scout->attacher, pid); /* there is no telling which thread called exec */
        reader_post(scout->reader, (struct news){NEWS_IMAGE_ENDED, .pid = pid});
    }
    if (image)
        g_hash_table_insert(scout->images, GINT_TO_POINTER(pid), GSIZE_TO_POINTER(image));
    if (attacher_scan(scout->attacher, pid, since_ns, &trouble))
        return true;
    if (was_given(scout, pid))
        return fail(error, "%s", trouble->message);
    notice("warning: %s", trouble->message);
    return true;
}

/* A pid may be reused until its pidfd is open. So a process that was found is added first, then
 * checked again, and only then confirmed. */
static void confirm(struct scout *scout, pid_t pid, bool belongs, uint64_t since_ns)
{
    g_hash_table_remove(scout->images, GINT_TO_POINTER(pid));
    if (belongs)
        scout_scan(scout, pid, since_ns, NULL);
    else
        attacher_remove(scout->attacher, pid);
}

static bool add_if_new(struct scout *scout, pid_t pid)
{
    return !attacher_has(scout->attacher, pid) && attacher_add(scout->attacher, pid, NULL);
}

static void follow_cgroup(struct scout *scout, uint64_t since_ns)
{
    g_autoptr(GHashTable) members = cgroup_members(scout->targets->cgroup);
    g_autoptr(GList) pids = members ? g_hash_table_get_keys(members) : NULL, added = NULL;

    scout->has_cgroup = members;
    if (members && g_hash_table_contains(members, 0) && !scout->warned_of_outsiders) {
        notice("warning: the cgroup has processes outside this pid namespace, which are not "
               "traced; run the tracer on the host");
        scout->warned_of_outsiders = true;
    }
    for (const GList *each = pids; each; each = each->next)
        if (add_if_new(scout, GPOINTER_TO_INT(each->data)))
            added = g_list_prepend(added, each->data);

    g_autoptr(GHashTable) still = added ? cgroup_members(scout->targets->cgroup) : NULL;
    for (const GList *each = added; each; each = each->next)
        confirm(scout, GPOINTER_TO_INT(each->data),
                still && g_hash_table_contains(still, each->data), since_ns);
}

static bool has_traced_parent(const struct scout *scout, pid_t pid)
{
    return attacher_has(scout->attacher, process_lineage(pid).parent);
}

static void follow_children(struct scout *scout, const GArray *newcomers, uint64_t since_ns)
{
    /* Pids wrap around, so a child may be listed before its parent. */
    for (bool again = true; again;) {
        again = false;
        for (unsigned i = 0; i < newcomers->len; i++) {
            const pid_t pid = g_array_index(newcomers, pid_t, i);
            if (!has_traced_parent(scout, pid) || !add_if_new(scout, pid))
                continue;
            confirm(scout, pid, has_traced_parent(scout, pid), since_ns);
            again |= attacher_has(scout->attacher, pid);
        }
    }
}

static void follow_newcomers(struct scout *scout, const GArray *newcomers, uint64_t since_ns)
{
    if (scout->targets->cgroup)
        follow_cgroup(scout, since_ns);
    if (scout->targets->follow)
        follow_children(scout, newcomers, since_ns);
}

static gboolean is_image(G_GNUC_UNUSED void *pid, void *image, void *wanted)
{
    return image == wanted;
}

/* A fork has its parent's image, and with it the breakpoints and the raised semaphores. */
static bool has_untraced_fork(const struct scout *scout, const GArray *newcomers)
{
    for (unsigned i = 0; i < newcomers->len; i++) {
        const pid_t pid = g_array_index(newcomers, pid_t, i);
        if (!attacher_has(scout->attacher, pid) &&
            g_hash_table_find(scout->images, is_image,
                              GSIZE_TO_POINTER(process_lineage(pid).image)))
            return true;
    }
    return false;
}

static gboolean is_gone(void *pid, G_GNUC_UNUSED void *image, void *attacher)
{
    return !attacher_has(attacher, GPOINTER_TO_INT(pid));
}

static bool follow_execs(struct scout *scout, uint64_t since_ns, GError **error)
{
    g_autoptr(GArray) pids = attacher_pids(scout->attacher);

    g_hash_table_foreach_remove(scout->images, is_gone, scout->attacher);
    for (unsigned i = 0; i < pids->len; i++) {
        const pid_t pid = g_array_index(pids, pid_t, i);
        const uint64_t image = process_lineage(pid).image;
        if (image && image != known_image(scout, pid) && !scout_scan(scout, pid, since_ns, error))
            return false;
    }
    return true;
}

bool scout_start(struct scout *scout, GError **error)
{
    const GArray *pids = scout->targets->pids;

    /* All are opened before any is scanned, which takes long enough for a pid to be reused. */
    for (unsigned i = 0; i < pids->len; i++)
        if (!attacher_add(scout->attacher, g_array_index(pids, pid_t, i), error))
            return false;
    g_autoptr(GArray) everyone = census_newcomers(scout->census);
    for (unsigned i = 0; i < pids->len; i++)
        if (!scout_scan(scout, g_array_index(pids, pid_t, i), 0, error))
            return false;
    follow_newcomers(scout, everyone, 0);
    scout->polled_ns = monotonic_ns();
    return true;
}

static GArray *count_if_due(struct scout *scout)
{
    if (!scout->targets->follow && scout->polled_ns - scout->counted_ns < SWEEP_MS * NS_PER_MS)
        return g_array_new(false, false, sizeof(pid_t));
    scout->counted_ns = scout->polled_ns;
    return census_newcomers(scout->census);
}

int scout_wait_ms(const struct scout *scout)
{
    return POLL_MS - (int)MIN((monotonic_ns() - scout->polled_ns) / NS_PER_MS, POLL_MS);
}

bool scout_poll(struct scout *scout, GError **error)
{
    const uint64_t since_ns = scout->polled_ns;

    if (scout_wait_ms(scout))
        return true;
    scout->polled_ns = monotonic_ns();
    g_autoptr(GArray) newcomers = count_if_due(scout);
    attacher_drop_ended(scout->attacher); /* a newcomer may have the pid of one of them */
    follow_newcomers(scout, newcomers, since_ns);
    if (has_untraced_fork(scout, newcomers))
        attacher_sweep(scout->attacher);
    return follow_execs(scout, since_ns, error);
}

bool scout_has_targets(const struct scout *scout)
{
    g_autoptr(GArray) pids = attacher_pids(scout->attacher);

    return scout->has_cgroup || pids->len;
}
