#include "decode/pending_data.h"

#include "base/clock.h"
#include "common/contents.h"
#include "event/elements.h"
#include "event/scans.h"

#define PATIENCE_NS (60 * NS_PER_SECOND)

/* Of one event. A stride of 0 lets a few bytes of a target stand for any amount. */
#define MAX_BUNDLE_BYTES (16 * TT_MAX_CONTENTS)

struct parcel {
    struct chunk first;
    GByteArray *bytes;
};

/* What one firing of a probe sent. */
struct bundle {
    uint64_t time_ns;
    size_t size;
    GArray *pending, *scans;
};

struct pending_data {
    const struct tt_filter *filter;
    GHashTable *bundles; /* by tid */
};

static void parcel_clear(void *parcel)
{
    g_byte_array_unref(((struct parcel *)parcel)->bytes);
}

static void bundle_free(void *bundle)
{
    g_array_unref(((struct bundle *)bundle)->pending);
    g_array_unref(((struct bundle *)bundle)->scans);
    g_free(bundle);
}

struct pending_data *pending_data_new(const struct tt_filter *filter)
{
    struct pending_data *pending = g_new(struct pending_data, 1);

    *pending = (struct pending_data){filter, g_hash_table_new_full(NULL, NULL, NULL, bundle_free)};
    return pending;
}

void pending_data_free(struct pending_data *pending)
{
    g_hash_table_unref(pending->bundles);
    g_free(pending);
}

static struct bundle *bundle_for(const struct pending_data *pending,
                                 const struct envelope *envelope)
{
    struct bundle *bundle = g_hash_table_lookup(pending->bundles, GUINT_TO_POINTER(envelope->tid));

    return bundle && bundle->time_ns == envelope->time_ns ? bundle : NULL;
}

static struct parcel *find(const struct bundle *bundle, uint32_t slot)
{
    for (unsigned i = bundle ? bundle->pending->len : 0; i-- > 0;)
        if (g_array_index(bundle->pending, struct parcel, i).first.slot == slot)
            return &g_array_index(bundle->pending, struct parcel, i);
    return NULL;
}

static const struct scan *find_scan(const struct bundle *bundle, uint32_t slot)
{
    for (unsigned i = bundle ? bundle->scans->len : 0; i-- > 0;)
        if (g_array_index(bundle->scans, struct scan, i).slot == slot)
            return &g_array_index(bundle->scans, struct scan, i);
    return NULL;
}

static void add_chunk(struct bundle *bundle, const struct envelope *envelope)
{
    const struct chunk *chunk = (const void *)(envelope + 1);

    if (!chunk->offset && (bundle->size += chunk->total) <= MAX_BUNDLE_BYTES)
        g_array_append_vals(bundle->pending,
                            &(struct parcel){*chunk, g_byte_array_sized_new(chunk->total)}, 1);

    struct parcel *parcel = find(bundle, chunk->slot);
    if (parcel && parcel->bytes->len == chunk->offset) {
        parcel->first.unreadable = chunk->unreadable;
        g_byte_array_append(parcel->bytes, (const void *)(chunk + 1),
                            envelope->size - sizeof *chunk);
    }
}

void pending_data_add(struct pending_data *pending, const struct envelope *envelope)
{
    struct bundle *bundle = bundle_for(pending, envelope);

    if (!bundle) {
        bundle = g_new(struct bundle, 1);
        *bundle = (struct bundle){envelope->time_ns, 0, g_array_new(0, 0, sizeof(struct parcel)),
                                  g_array_new(0, 0, sizeof(struct scan))};
        g_array_set_clear_func(bundle->pending, parcel_clear);
        g_hash_table_insert(pending->bundles, GUINT_TO_POINTER(envelope->tid), bundle);
    }
    if (envelope->type == RECORD_SCAN)
        g_array_append_vals(bundle->scans, envelope + 1, 1);
    else
        add_chunk(bundle, envelope);
}

static bool is_whole(const struct parcel *parcel)
{
    return parcel && parcel->bytes->len == parcel->first.total;
}

static struct contents contents_of(const struct tensor *tensor, const struct parcel *parcel,
                                   struct event *event)
{
    const enum contents_state obstacle = elements_obstacle(tensor);

    if (obstacle != CONTENTS_NONE)
        return (struct contents){.state = obstacle};
    if (!elements_size(tensor, 1))
        return (struct contents){CONTENTS_COPIED, 1, 0, ""};
    if (tensor->slot == SLOT_NO_DATA || (parcel && parcel->first.unreadable))
        return (struct contents){.state = CONTENTS_UNREADABLE};
    /* The target may have changed a shape between the two reads of it. */
    if (!is_whole(parcel) || parcel->first.total != elements_size(tensor, parcel->first.edge))
        return (struct contents){.state = CONTENTS_LOST};
    return (struct contents){CONTENTS_COPIED, parcel->first.edge, parcel->first.total,
                             event_keep(event, parcel->bytes->data, parcel->first.total)};
}

void pending_data_claim(struct pending_data *pending, const struct envelope *envelope,
                        struct event *event)
{
    if (!filter_wants_elements(pending->filter, event->kind))
        return;
    const struct bundle *bundle = bundle_for(pending, envelope);
    for (unsigned i = 0; i < event->tensor_count; i++) {
        struct tensor *tensor = &event->tensors[i];
        if (tensor->slot && filter_wants_scans(pending->filter, event->kind))
            scans_settle(tensor, find_scan(bundle, tensor->slot & ~SLOT_SCAN_ONLY));
        if (tensor->slot && !(tensor->slot & SLOT_SCAN_ONLY) &&
            filter_wants_values(pending->filter, event->kind))
            tensor->contents = contents_of(tensor, find(bundle, tensor->slot), event);
        tensor->slot = 0;
    }
    if (envelope->type == RECORD_PACKET && filter_wants_scans(pending->filter, event->kind))
        scans_mark_overwritten(event);
}

const char *pending_data_claim_text(struct pending_data *pending, const struct envelope *envelope,
                                    uint32_t slot, struct event *event)
{
    const struct parcel *parcel = find(bundle_for(pending, envelope), slot);

    if (is_whole(parcel))
        return event_keep(event, parcel->bytes->data, parcel->bytes->len);
    event->cut |= filter_wants_texts(pending->filter, event->kind);
    return NULL;
}

void pending_data_drop(struct pending_data *pending, uint32_t tid)
{
    if (g_hash_table_size(pending->bundles))
        g_hash_table_remove(pending->bundles, GUINT_TO_POINTER(tid));
}

static gboolean is_overdue(G_GNUC_UNUSED void *tid, void *bundle, void *now_ns)
{
    return ((struct bundle *)bundle)->time_ns + PATIENCE_NS < *(uint64_t *)now_ns;
}

void pending_data_expire(struct pending_data *pending, uint64_t now_ns)
{
    g_hash_table_foreach_remove(pending->bundles, is_overdue, &now_ns);
}
