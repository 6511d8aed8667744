#include "session/snapshot.h"

#include "base/clock.h"
#include "kernel/features.h"
#include "sampling/sampler.h"
#include "sampling/timers.h"
#include "session/group_watch.h"
#include "target/cgroup.h"
#include "target/process.h"
#include "target/rank.h"
#include "tracer/samples.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#define RING_BYTES (16 << 20)
#define RATE_HZ 500

/* A running thread is caught only when its timer fires, and one that keeps moving may slip between
 * the two ways of sampling. */
#define ROUND_MS 10
#define ROUNDS 20

struct snapshot {
    struct stage stage;
    struct job_state *job;
    struct sampler *sampler;
    GHashTable *awaited;        /* a set of tids */
    GHashTable *stack_pointers; /* by tid */
};

static void add_thread(struct stage *stage, struct event *sample)
{
    struct snapshot *snapshot = (struct snapshot *)stage;
    struct job_state *job = snapshot->job;

    if (sample->kind != KIND_SAMPLE)
        return;
    g_autofree char *path = g_strdup_printf("task/%u/comm", sample->tid);
    g_autofree char *name = process_read_file((pid_t)sample->pid, path) ?: g_strdup("");
    const struct job_thread thread = {
        .host = job->host,
        .name = job_state_keep(job, g_strchomp(name)),
        .pid = sample->pid,
        .tid = sample->tid,
        .rank = NO_RANK,
        .state = sample_state(sample),
        .operation = job_state_keep(job, event_text(sample, OPERATION_KEY)),
        .wait = job_state_keep(job, event_text(sample, WAIT_KEY)),
        .native = job_state_keep(job, event_text(sample, NATIVE_KEY)),
        .context = context_ref(sample->context),
        .is_pool = g_strcmp0(event_text(sample, BACKGROUND_KEY), "pool") == 0,
        .stack_pointer = GPOINTER_TO_SIZE(
            g_hash_table_lookup(snapshot->stack_pointers, GUINT_TO_POINTER(sample->tid))),
    };
    g_array_append_val(job->threads, thread);
}

static int read_record(void *context, void *bytes, G_GNUC_UNUSED size_t size)
{
    struct snapshot *snapshot = context;
    const struct envelope *envelope = bytes;
    const struct tt_sample *sample = (const void *)(envelope + 1);
    void *tid = GUINT_TO_POINTER(envelope->tid);

    if (g_hash_table_remove(snapshot->awaited, tid)) {
        g_hash_table_insert(snapshot->stack_pointers, tid, GSIZE_TO_POINTER(sample->sp));
        sampler_decode(snapshot->sampler, envelope);
    }
    return g_hash_table_size(snapshot->awaited) ? 0 : -ECANCELED;
}

static void add_descendants(GHashTable *pids)
{
    g_autoptr(GArray) all = process_list();

    for (unsigned known = 0; known != g_hash_table_size(pids);) {
        known = g_hash_table_size(pids);
        for (unsigned i = 0; i < all->len; i++) {
            const pid_t pid = g_array_index(all, pid_t, i);
            if (g_hash_table_contains(pids, GINT_TO_POINTER(process_status(pid).parent)))
                g_hash_table_add(pids, GINT_TO_POINTER(pid));
        }
    }
}

/* A set. */
static GHashTable *find_pids(const struct targets *targets, GError **error)
{
    g_autoptr(GHashTable) pids =
        (targets->cgroup ? cgroup_members(targets->cgroup) : NULL) ?: g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) named = g_array_copy(targets->pids);

    FOR_EACH (const pid_t, pid, named)
        if (!process_check(*pid, error))
            return NULL;
    ranks_add_launched(named, true);
    FOR_EACH (const pid_t, pid, named)
        g_hash_table_add(pids, GINT_TO_POINTER(*pid));
    g_hash_table_remove(pids, GINT_TO_POINTER(0)); /* outside this pid namespace */
    if (targets->follow)
        add_descendants(pids);
    g_hash_table_remove(pids, GINT_TO_POINTER(getpid()));
    return g_steal_pointer(&pids);
}

static gboolean has_ended(void *tid, G_GNUC_UNUSED void *value, G_GNUC_UNUSED void *unused)
{
    return process_status(GPOINTER_TO_INT(tid)).is_exiting;
}

/* One process at a time, so that the ring has room however many there are. */
static bool sample_process(struct snapshot *snapshot, struct ring_buffer *ring, pid_t pid,
                           GError **error)
{
    g_autoptr(GArray) tids = process_threads(pid);
    g_autoptr(GError) cause = NULL;

    for (unsigned i = 0; i < tids->len; i++)
        g_hash_table_add(snapshot->awaited, GINT_TO_POINTER(g_array_index(tids, pid_t, i)));
    if (!sampler_add(snapshot->sampler, pid, &cause) && cause)
        return fail(error, "%s", cause->message);
    for (unsigned round = 0; round < ROUNDS && g_hash_table_size(snapshot->awaited); round++) {
        g_usleep(ROUND_MS * G_TIME_SPAN_MILLISECOND);
        ring_buffer__consume(ring);
        g_hash_table_foreach_remove(snapshot->awaited, has_ended, NULL);
    }
    sampler_remove(snapshot->sampler, pid);
    if (g_hash_table_size(snapshot->awaited))
        notice("warning: %u threads of pid %d could not be sampled",
               g_hash_table_size(snapshot->awaited), pid);
    g_hash_table_remove_all(snapshot->awaited);
    while (ring_buffer__consume(ring) == -ECANCELED)
        continue;
    return true;
}

static bool sample_all(struct programs *programs, GHashTable *pids, struct job_state *job,
                       GError **error)
{
    struct snapshot snapshot = {{.end = add_thread},
                                job,
                                .awaited = g_hash_table_new(NULL, NULL),
                                .stack_pointers = g_hash_table_new(NULL, NULL)};
    struct ring_buffer *ring =
        ring_buffer__new(programs_map_fd(programs, "tt_events"), read_record, &snapshot, NULL);
    g_autoptr(GList) list = g_hash_table_get_keys(pids);
    bool ok = ring || fail(error, "cannot map the ring buffer: %s", g_strerror(errno));

    snapshot.sampler = sampler_new(programs, &snapshot.stage, RATE_HZ, false);
    programs_control(programs)->enabled = true;
    for (const GList *each = list; ok && each; each = each->next)
        ok = sample_process(&snapshot, ring, GPOINTER_TO_INT(each->data), error);
    sampler_free(snapshot.sampler);
    ring_buffer__free(ring);
    g_hash_table_unref(snapshot.awaited);
    g_hash_table_unref(snapshot.stack_pointers);
    return ok;
}

bool snapshot_take(const struct targets *targets, struct job_state *job, GError **error)
{
    g_autoptr(GHashTable) pids = find_pids(targets, error);
    struct programs *programs =
        pids && features_require(FOR_SAMPLES, error)
            ? programs_new(&running_program, &(struct tt_filter){0}, RING_BYTES, error)
            : NULL;

    job->host = g_get_host_name();
    const bool ok = programs && sample_all(programs, pids, job, error);
    g_clear_pointer(&programs, programs_free);
    if (ok)
        groups_watch(job);
    return ok;
}
