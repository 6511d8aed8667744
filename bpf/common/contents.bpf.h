/* Copies or scans the elements of a tensor while its thread waits in the probe. Before reserving
 * the record that describes the tensor, and only if it is in host memory:
 *
 *     struct tt_view *view = contents_view(hit, kind);
 *     if (view) {
 *         view->data = ..., and so on up to its strides
 *         contents_send(hit, slot);
 *     }
 *
 * The slot is any number above 0, which decode() then gives to the tensor. A flat view stands for
 * a tensor of rank 1 only, since the shape decides which elements a limit leaves out.
 *
 * The work is in global functions, which the verifier checks once however often they are called.
 * They keep their state off the stack, whose 512 bytes they share with the caller. */
#pragma once

#include "common/scan.bpf.h"

/* Some kernels give a task's storage no more than 8 KiB. */
#define CHUNK_BYTES 3072

struct tt_copier {
    struct tt_view view;
    uint64_t filled;
    struct envelope envelope; /* from here on, a record as it goes into the ring */
    struct chunk chunk;
    char bytes[2 * CHUNK_BYTES]; /* the verifier bounds an offset and a size separately */
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct tt_copier);
} tt_copiers SEC(".maps");

struct copying {
    struct tt_copier *copier;
    struct tt_control *control;
};

static long gather_run(uint32_t index __attribute__((unused)), struct copying *copying)
{
    struct tt_copier *copier = copying->copier;
    struct tt_view *view = &copier->view;

    if (view->position >= view->count)
        return 1;
    view_locate(view);

    uint64_t filled = copier->filled;
    const uint64_t room = (CHUNK_BYTES - filled) / view->element_size;
    const uint64_t run = view->run < room ? view->run : room;
    uint64_t size = run * view->element_size;
    barrier_var(filled);
    barrier_var(size);
    if (!run || filled > CHUNK_BYTES || size > CHUNK_BYTES)
        return 1;
    if (!read_target(copier->bytes + filled, size, view->address)) {
        copier->chunk.unreadable = true;
        return 1;
    }
    copier->filled += size;
    view->position += run;
    return 0;
}

/* Fills copier->bytes with the view's next elements, end to end. */
static __always_inline void gather(struct copying *copying)
{
    copying->copier->filled = 0;
    bpf_loop(CHUNK_BYTES, gather_run, copying, 0);
}

static long send_chunk(uint32_t index __attribute__((unused)), struct copying *copying)
{
    struct tt_copier *copier = copying->copier;
    const struct hit hit = {.control = copying->control};
    const uint64_t heads = sizeof copier->envelope + sizeof copier->chunk;

    gather(copying);
    const uint64_t filled = ring_fill();
    uint64_t size = heads + (copier->chunk.unreadable ? 0 : copier->filled);
    barrier_var(size);
    /* Contents stop before the ring is crowded, which leaves room for the event that will report
     * them as lost. */
    if (size > heads + CHUNK_BYTES || filled + size + heads > hit.control->crowded_bytes)
        return 1;
    copier->envelope.size = size - sizeof copier->envelope;
    if (bpf_ringbuf_output(&tt_events, &copier->envelope, size, wake_flag(&hit, filled, size)))
        return 1;
    copier->chunk.offset += copier->filled;
    return copier->chunk.unreadable || copier->view.position >= copier->view.count;
}

static __always_inline struct tt_copier *thread_copier(uint64_t flags)
{
    return bpf_task_storage_get(&tt_copiers, bpf_get_current_task_btf(), NULL, flags);
}

/* Sends at most `limit` elements of the thread's view, without scanning them. */
__noinline int contents_send_view(uint32_t slot)
{
    const uint32_t only = 0;
    struct copying copying = {thread_copier(0), bpf_map_lookup_elem(&tt_control, &only)};

    if (!copying.copier || !copying.control)
        return 0;
    struct tt_view *view = &copying.copier->view;
    if (view->limit * view->element_size > TT_MAX_CONTENTS)
        view->limit = TT_MAX_CONTENTS / view->element_size;
    if (!view_start(view))
        return 0;
    copying.copier->chunk =
        (struct chunk){.slot = slot, .total = view->count * view->element_size, .edge = view->edge};
    bpf_loop(TT_MAX_CONTENTS / CHUNK_BYTES + 1, send_chunk, &copying, 0);
    return 0;
}

/* Scans the thread's view, if --find is given and the scanner knows its type. */
__noinline int contents_scan_view(uint32_t slot)
{
    const uint32_t only = 0;
    const struct tt_control *control = bpf_map_lookup_elem(&tt_control, &only);
    const struct tt_copier *copier = thread_copier(0);

    if (!copier || !control || !control->filter.find || !scan_knows(copier->view.dtype))
        return 0;
    scan_view(&copier->view, control->filter.find);
    return scan_send(slot);
}

static __noinline struct tt_copier *contents_copier(const struct hit *hit)
{
    struct tt_copier *copier = thread_copier(BPF_LOCAL_STORAGE_GET_F_CREATE);

    if (copier)
        copier->envelope = envelope_for(hit, RECORD_CONTENTS, 0);
    if (copier && hit->control->filter.find)
        scan_prepare(&copier->envelope);
    return copier;
}

/* The view to fill in, or NULL unless the elements of this kind's tensors are wanted. One view
 * serves for any number of tensors in turn. */
static __always_inline struct tt_view *contents_view(const struct hit *hit, uint32_t kind)
{
    const bool may_be_wanted = tt_fixed_filter.find || tt_fixed_filter.value_kinds & KIND_BIT(kind);
    struct tt_copier *copier = may_be_wanted && filter_wants_elements(&hit->control->filter, kind)
                                   ? contents_copier(hit)
                                   : NULL;

    return copier ? &copier->view : NULL;
}

/* Scans and copies the view of an exec's tensor, as far as the filter asks for either. */
static __always_inline void contents_send(const struct hit *hit, uint32_t slot)
{
    struct tt_copier *copier = thread_copier(0);

    contents_scan_view(slot);
    if (!copier || !filter_wants_values(&hit->control->filter, TT_KIND_EXEC))
        return;
    copier->view.limit = hit->control->filter.value_limit;
    contents_send_view(slot);
}
