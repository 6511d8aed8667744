#include "decode/merger.h"

#include "decode/packet.h"
#include "decode/wire.h"

#include <string.h>

/* Past this, the oldest records of a process stop waiting, and may lack their parents. */
#define MAX_WAITING_BYTES (8 << 20)

struct waiting {
    GList in_process, in_thread;
    struct source *source;
    struct envelope envelope; /* and its payload */
};

struct process {
    const struct source *bridge;
    const struct source *adapter; /* that the bridge replaces, or NULL */
    bool adapter_serves;          /* its records are used, until the first sweep */
    bool began_unseen;            /* a batch came before that sweep, and was dropped */
    uint64_t swept_ns;
    GQueue records;      /* the waiting ones, in order of arrival */
    GHashTable *threads; /* by tid, a queue of the same records */
};

struct merger {
    struct timeline *timeline;
    record_handler *handler;
    void *context;
    GHashTable *processes; /* by pid, those that have a bridge */
    size_t waiting_bytes;
};

/* One thread's records, as they are replayed among its batch. */
struct turn {
    struct interleaving interleaving;
    struct merger *merger;
    struct process *process;
    GQueue *thread;
};

static GQueue *thread_of(const struct process *process, uint32_t tid)
{
    return g_hash_table_lookup(process->threads, GUINT_TO_POINTER(tid));
}

static bool is_superseded(const struct process *process, const struct source *source)
{
    return source == process->adapter && !process->adapter_serves;
}

static void hold(struct merger *merger, struct process *process, struct source *source,
                 const struct envelope *envelope)
{
    struct waiting *record = g_malloc(sizeof *record + envelope->size);
    GQueue *thread = thread_of(process, envelope->tid);

    if (!thread)
        g_hash_table_insert(process->threads, GUINT_TO_POINTER(envelope->tid),
                            thread = g_queue_new());
    *record = (struct waiting){{.data = record}, {.data = record}, source, *envelope};
    memcpy(record + 1, envelope + 1, envelope->size);
    g_queue_push_tail_link(&process->records, &record->in_process);
    g_queue_push_tail_link(thread, &record->in_thread);
    merger->waiting_bytes += sizeof *record + envelope->size;
}

static void replay(struct merger *merger, struct process *process, struct waiting *record)
{
    g_queue_unlink(&process->records, &record->in_process);
    g_queue_unlink(thread_of(process, record->envelope.tid), &record->in_thread);
    merger->waiting_bytes -= sizeof *record + record->envelope.size;
    if (!is_superseded(process, record->source))
        merger->handler(merger->context, record->source, &record->envelope);
    g_free(record);
}

/* `queue` is that of the process or of one of its threads. */
static void replay_until(struct merger *merger, struct process *process, GQueue *queue,
                         uint64_t time_ns)
{
    for (struct waiting *record;
         (record = g_queue_peek_head(queue)) && record->envelope.time_ns <= time_ns;)
        replay(merger, process, record);
}

static void catch_up(struct interleaving *interleaving, uint64_t time_ns)
{
    const struct turn *turn = (struct turn *)interleaving;

    replay_until(turn->merger, turn->process, turn->thread, time_ns);
}

static gboolean has_none(G_GNUC_UNUSED void *tid, void *thread, G_GNUC_UNUSED void *unused)
{
    return g_queue_is_empty(thread);
}

/* Switches from the adapter to the bridge. Each has seen only part of an operation that is running
 * now, so that is dropped. If the bridge was already sending, as for another tracer, its batches so
 * far were dropped too. */
static struct unsent hand_over(struct merger *merger, struct process *process, uint32_t pid)
{
    uint64_t since_ns = timeline_abandon(merger->timeline, pid, process->adapter->id);

    if (process->began_unseen)
        since_ns = MIN(since_ns, process->swept_ns);
    process->adapter_serves = false;
    return (struct unsent){since_ns == UINT64_MAX ? NULL : process->bridge, since_ns};
}

static struct unsent receive_bridged(struct merger *merger, struct process *process,
                                     const struct envelope *envelope)
{
    struct wire_record first = {.envelope = envelope, .packet = (const char *)(envelope + 1)};
    struct turn turn = {{catch_up}, merger, process, thread_of(process, envelope->tid)};
    struct unsent cut = {0};

    if (wire_read_head(&first) && first.head.kind == TT_WIRE_SWEPT) {
        replay_until(merger, process, &process->records, first.head.start_ns);
        g_hash_table_foreach_remove(process->threads, has_none, NULL);
        if (process->adapter_serves && first.head.start_ns != UINT64_MAX)
            cut = hand_over(merger, process, envelope->pid);
        process->swept_ns = first.head.start_ns;
    } else if (process->adapter_serves) {
        process->began_unseen = true;
    } else {
        packet_receive(envelope, first.packet, merger->timeline,
                       turn.thread ? &turn.interleaving : NULL);
    }
    return cut;
}

void merger_follow(struct merger *merger, uint32_t pid, const struct source *bridge,
                   const struct source *adapter, uint64_t time_ns)
{
    struct process *process = g_new(struct process, 1);

    merger_end_process(merger, pid);
    *process = (struct process){
        .bridge = bridge,
        .adapter = adapter,
        .adapter_serves = adapter,
        .swept_ns = time_ns,
        .threads = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_queue_free)};
    g_hash_table_insert(merger->processes, GUINT_TO_POINTER(pid), process);
}

struct unsent merger_add(struct merger *merger, struct source *source,
                         const struct envelope *envelope)
{
    struct process *process =
        g_hash_table_size(merger->processes)
            ? g_hash_table_lookup(merger->processes, GUINT_TO_POINTER(envelope->pid))
            : NULL;

    if (!process) {
        merger->handler(merger->context, source, envelope);
    } else if (source == process->bridge) {
        return receive_bridged(merger, process, envelope);
    } else if (!is_superseded(process, source)) {
        hold(merger, process, source, envelope);
        while (merger->waiting_bytes > MAX_WAITING_BYTES && process->records.head)
            replay(merger, process, process->records.head->data);
    }
    return (struct unsent){0};
}

struct unsent merger_end_process(struct merger *merger, uint32_t pid)
{
    struct unsent unsent = {0};
    GHashTableIter processes;
    struct process *process;
    void *key;

    g_hash_table_iter_init(&processes, merger->processes);
    while (g_hash_table_iter_next(&processes, &key, (void **)&process)) {
        if (pid && GPOINTER_TO_UINT(key) != pid)
            continue;
        replay_until(merger, process, &process->records, UINT64_MAX);
        if (process->swept_ns != UINT64_MAX && (!process->adapter_serves || process->began_unseen))
            unsent = (struct unsent){process->bridge, process->swept_ns};
        g_hash_table_iter_remove(&processes);
    }
    return unsent;
}

static int compare_source(const void *record, const void *source)
{
    return ((const struct waiting *)record)->source != source;
}

void merger_forget(struct merger *merger, const struct source *source)
{
    GHashTableIter processes;
    struct process *process;

    g_hash_table_iter_init(&processes, merger->processes);
    while (g_hash_table_iter_next(&processes, NULL, (void **)&process)) {
        const bool has_part = process->bridge == source || process->adapter == source;
        if (has_part || g_queue_find_custom(&process->records, source, compare_source))
            replay_until(merger, process, &process->records, UINT64_MAX);
        if (has_part)
            g_hash_table_iter_remove(&processes);
    }
}

static void process_free(void *pointer)
{
    struct process *process = pointer;

    for (GList *link; (link = g_queue_pop_head_link(&process->records));) {
        struct waiting *record = link->data;
        g_queue_unlink(thread_of(process, record->envelope.tid), &record->in_thread);
        g_free(record);
    }
    g_hash_table_unref(process->threads);
    g_free(process);
}

struct merger *merger_new(struct timeline *timeline, record_handler *handler, void *context)
{
    struct merger *merger = g_new(struct merger, 1);

    *merger = (struct merger){timeline, handler, context,
                              g_hash_table_new_full(NULL, NULL, NULL, process_free), 0};
    return merger;
}

void merger_free(struct merger *merger)
{
    g_hash_table_unref(merger->processes);
    g_free(merger);
}
