#include "runtimes/probes/batchers.h"

#include "runtimes/probes/wire.h"

struct batchers {
    GHashTable *by_pid; /* struct last_batch */
};

struct batchers *batchers_new(void)
{
    struct batchers *batchers = g_new(struct batchers, 1);

    batchers->by_pid = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return batchers;
}

void batchers_free(struct batchers *batchers)
{
    g_hash_table_unref(batchers->by_pid);
    g_free(batchers);
}

void batchers_note(struct batchers *batchers, const struct source *source,
                   const struct envelope *envelope)
{
    const uint64_t first_event = envelope->packet.first_event, time_ns = envelope->time_ns;
    struct wire_record record = {.envelope = envelope,
                                 .packet = (const char *)(envelope + 1),
                                 .offset = first_event < envelope->size ? first_event : 0};
    void *pid = GUINT_TO_POINTER(envelope->pid);

    if (!wire_read_head(&record))
        return;
    if (record.head.kind == TT_WIRE_SWEPT) {
        g_hash_table_remove(batchers->by_pid, pid);
    } else if (record.head.flags & TT_WIRE_BATCHED) {
        /* An event waits only so long after its thread's last packet, and a busy thread's last
         * packet is no older than that. */
        const struct last_batch batch = {source, time_ns - TT_WIRE_BATCH_AGE_NS,
                                         time_ns + TT_WIRE_BATCH_AGE_NS};
        g_hash_table_insert(batchers->by_pid, pid, g_memdup2(&batch, sizeof batch));
    }
}

struct last_batch batchers_end_process(struct batchers *batchers, uint32_t pid, uint64_t time_ns)
{
    const struct last_batch *known = g_hash_table_lookup(batchers->by_pid, GUINT_TO_POINTER(pid));
    struct last_batch batch = known ? *known : (struct last_batch){0};

    batch.until_ns = CLAMP(time_ns, batch.since_ns, batch.until_ns);
    g_hash_table_remove(batchers->by_pid, GUINT_TO_POINTER(pid));
    return batch;
}

static gboolean is_from(G_GNUC_UNUSED void *pid, void *batch, void *source)
{
    return ((const struct last_batch *)batch)->source == source;
}

void batchers_forget(struct batchers *batchers, const struct source *source)
{
    g_hash_table_foreach_remove(batchers->by_pid, is_from, (void *)source);
}
