#include "decode/pending_data.h"

#include "base/clock.h"
#include "common/contents.h"
#include "event/elements.h"
#include "event/scans.h"

#define TIMEOUT_NS (60 * NS_PER_SECOND)

/* For one event. With a stride of 0, a few bytes of a target can pose as a tensor of any size. */
#define MAX_FIRING_BYTES (16 * TT_MAX_CONTENTS)

/* The contents of one tensor, or one text, put together from its chunks. */
struct blob {
    struct chunk first;
    GByteArray *bytes;
};

/* What one firing of a probe sent. */
struct firing {
    uint64_t time_ns;
    size_t size;
    GArray *blobs, *scans;
};

struct pending_data {
    const struct tt_filter *filter;
    GHashTable *firings; /* by tid */
};

static void blob_clear(void *blob)
{
    g_byte_array_unref(((struct blob *)blob)->bytes);
}

static void firing_free(void *firing)
{
    g_array_unref(((struct firing *)firing)->blobs);
    g_array_unref(((struct firing *)firing)->scans);
    g_free(firing);
}

struct pending_data *pending_data_new(const struct tt_filter *filter)
{
    struct pending_data *pending = g_new(struct pending_data, 1);

    *pending = (struct pending_data){filter, g_hash_table_new_full(NULL, NULL, NULL, firing_free)};
    return pending;
}

void pending_data_free(struct pending_data *pending)
{
    g_hash_table_unref(pending->firings);
    g_free(pending);
}

static struct firing *firing_for(const struct pending_data *pending,
                                 const struct envelope *envelope)
{
    struct firing *firing = g_hash_table_lookup(pending->firings, GUINT_TO_POINTER(envelope->tid));

    return firing && firing->time_ns == envelope->time_ns ? firing : NULL;
}

static struct blob *find(const struct firing *firing, uint32_t slot)
{
    for (unsigned i = firing ? firing->blobs->len : 0; i-- > 0;)
        if (g_array_index(firing->blobs, struct blob, i).first.slot == slot)
            return &g_array_index(firing->blobs, struct blob, i);
    return NULL;
}

static const struct scan *find_scan(const struct firing *firing, uint32_t slot)
{
    for (unsigned i = firing ? firing->scans->len : 0; i-- > 0;)
        if (g_array_index(firing->scans, struct scan, i).slot == slot)
            return &g_array_index(firing->scans, struct scan, i);
    return NULL;
}

static void add_chunk(struct firing *firing, const struct envelope *envelope)
{
    const struct chunk *chunk = (const void *)(envelope + 1);

    if (!chunk->offset && (firing->size += chunk->total) <= MAX_FIRING_BYTES)
        g_array_append_vals(firing->blobs,
                            &(struct blob){*chunk, g_byte_array_sized_new(chunk->total)}, 1);

    struct blob *blob = find(firing, chunk->slot);
    if (blob && blob->bytes->len == chunk->offset) {
        blob->first.unreadable = chunk->unreadable;
        g_byte_array_append(blob->bytes, (const void *)(chunk + 1), envelope->size - sizeof *chunk);
    }
}

void pending_data_add(struct pending_data *pending, const struct envelope *envelope)
{
    struct firing *firing = firing_for(pending, envelope);

    if (!firing) {
        firing = g_new(struct firing, 1);
        *firing = (struct firing){envelope->time_ns, 0, g_array_new(0, 0, sizeof(struct blob)),
                                  g_array_new(0, 0, sizeof(struct scan))};
        g_array_set_clear_func(firing->blobs, blob_clear);
        g_hash_table_insert(pending->firings, GUINT_TO_POINTER(envelope->tid), firing);
    }
    if (envelope->type == RECORD_SCAN)
        g_array_append_vals(firing->scans, envelope + 1, 1);
    else
        add_chunk(firing, envelope);
}

static bool is_whole(const struct blob *blob)
{
    return blob && blob->bytes->len == blob->first.total;
}

static struct contents contents_of(const struct tensor *tensor, const struct blob *blob,
                                   struct event *event)
{
    const enum contents_state obstacle = elements_obstacle(tensor);

    if (obstacle != CONTENTS_NONE)
        return (struct contents){.state = obstacle};
    if (!elements_size(tensor, 1))
        return (struct contents){CONTENTS_COPIED, 1, 0, ""};
    if (tensor->slot == SLOT_NO_DATA || (blob && blob->first.unreadable))
        return (struct contents){.state = CONTENTS_UNREADABLE};
    /* The target may have changed a shape between the two reads of it. */
    if (!is_whole(blob) || blob->first.total != elements_size(tensor, blob->first.edge))
        return (struct contents){.state = CONTENTS_LOST};
    return (struct contents){CONTENTS_COPIED, blob->first.edge, blob->first.total,
                             event_keep(event, blob->bytes->data, blob->first.total)};
}

void pending_data_claim(struct pending_data *pending, const struct envelope *envelope,
                        struct event *event)
{
    if (!filter_wants_elements(pending->filter, event->kind))
        return;
    const struct firing *firing = firing_for(pending, envelope);
    for (unsigned i = 0; i < event->tensor_count; i++) {
        struct tensor *tensor = &event->tensors[i];
        if (tensor->slot && filter_wants_scans(pending->filter, event->kind))
            scans_assign(tensor, find_scan(firing, tensor->slot & ~SLOT_SCAN_ONLY));
        if (tensor->slot && !(tensor->slot & SLOT_SCAN_ONLY) &&
            filter_wants_values(pending->filter, event->kind))
            tensor->contents = contents_of(tensor, find(firing, tensor->slot), event);
        tensor->slot = 0;
    }
    if (envelope->type == RECORD_PACKET && filter_wants_scans(pending->filter, event->kind))
        scans_mark_overwritten(event);
}

const char *pending_data_claim_text(struct pending_data *pending, const struct envelope *envelope,
                                    uint32_t slot, struct event *event)
{
    const struct blob *blob = find(firing_for(pending, envelope), slot);

    if (is_whole(blob))
        return event_keep(event, blob->bytes->data, blob->bytes->len);
    event->cut |= filter_wants_texts(pending->filter, event->kind);
    return NULL;
}

void pending_data_drop(struct pending_data *pending, uint32_t tid)
{
    if (g_hash_table_size(pending->firings))
        g_hash_table_remove(pending->firings, GUINT_TO_POINTER(tid));
}

static gboolean is_overdue(G_GNUC_UNUSED void *tid, void *firing, void *now_ns)
{
    return ((struct firing *)firing)->time_ns + TIMEOUT_NS < *(uint64_t *)now_ns;
}

void pending_data_expire(struct pending_data *pending, uint64_t now_ns)
{
    g_hash_table_foreach_remove(pending->firings, is_overdue, &now_ns);
}
