#include "decode/last_batches.h"

#include "decode/wire.h"

struct last_batches {
    GHashTable *by_pid; /* struct last_batch */
};

struct last_batches *last_batches_new(void)
{
    struct last_batches *last_batches = g_new(struct last_batches, 1);

    last_batches->by_pid = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return last_batches;
}

void last_batches_free(struct last_batches *last_batches)
{
    g_hash_table_unref(last_batches->by_pid);
    g_free(last_batches);
}

void last_batches_note(struct last_batches *last_batches, const struct source *source,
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
        g_hash_table_remove(last_batches->by_pid, pid);
    } else if (record.head.flags & TT_WIRE_BATCHED) {
        /* A batch is sent at most TT_WIRE_BATCH_AGE_NS after its thread's last packet. So unsent
         * events lie within that time of this packet, before it or after. */
        const struct last_batch batch = {source, time_ns - TT_WIRE_BATCH_AGE_NS,
                                         time_ns + TT_WIRE_BATCH_AGE_NS};
        g_hash_table_insert(last_batches->by_pid, pid, g_memdup2(&batch, sizeof batch));
    }
}

struct last_batch last_batches_end_process(struct last_batches *last_batches, uint32_t pid,
                                           uint64_t time_ns)
{
    const struct last_batch *known =
        g_hash_table_lookup(last_batches->by_pid, GUINT_TO_POINTER(pid));
    struct last_batch batch = known ? *known : (struct last_batch){0};

    batch.until_ns = CLAMP(time_ns, batch.since_ns, batch.until_ns);
    g_hash_table_remove(last_batches->by_pid, GUINT_TO_POINTER(pid));
    return batch;
}

static gboolean is_from(G_GNUC_UNUSED void *pid, void *batch, void *source)
{
    return ((const struct last_batch *)batch)->source == source;
}

void last_batches_forget(struct last_batches *last_batches, const struct source *source)
{
    g_hash_table_foreach_remove(last_batches->by_pid, is_from, (void *)source);
}
