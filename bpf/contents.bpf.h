/* Copies the elements of a tensor while its thread waits in the probe. Before reserving the record
 * that describes the tensor, and only if it is in host memory:
 *
 *     struct tt_view *view = contents_view(hit, kind);
 *     if (view) {
 *         view_dense(view, data, element_size, count);     or set data to strides one by one
 *         contents_send(hit, slot);
 *     }
 *
 * The slot is any number above 0, which decode() then gives to the tensor. A flat view stands for
 * a tensor of rank 1 only, since the shape decides which elements a limit leaves out.
 *
 * The work is in global functions, which the verifier checks once however often they are called.
 * They keep their state off the stack, whose 512 bytes they share with the caller. */
#pragma once

#include "contents.h"
#include "ring.bpf.h"

/* Some kernels give a task's storage no more than 8 KiB. */
#define CHUNK_BYTES 3072

struct tt_view {
    uint64_t data;
    uint32_t element_size; /* 1, 2, 4, 8 or 16 */
    uint32_t rank;
    bool strided;
    int64_t shape[TT_MAX_RANK];   /* from the outermost dimension */
    int64_t strides[TT_MAX_RANK]; /* in elements, if `strided` */
    uint64_t limit;               /* elements to take at most */

    /* Set by view_start() and view_locate(). */
    uint64_t edge, count;
    uint64_t position;     /* elements taken so far */
    uint64_t address, run; /* of the next element, and how many follow it directly */
};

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

__noinline uint64_t view_count(const struct tt_view *view, uint64_t edge)
{
    return view ? elements_within(view->shape, view->rank, edge) : 0;
}

__noinline int view_try_edge(struct tt_view *view, uint64_t edge)
{
    if (view && view_count(view, edge) <= view->limit)
        view->edge = edge;
    return 0;
}

__noinline int view_is_possible(const struct tt_view *view)
{
    return view && view->element_size && view->element_size <= 16 &&
           shape_is_possible(view->shape, view->rank, view->element_size);
}

static __always_inline void view_dense(struct tt_view *view, uint64_t data, uint32_t element_size,
                                       uint64_t count)
{
    view->data = data;
    view->element_size = element_size;
    view->rank = 1;
    view->strided = false;
    view->shape[0] = (int64_t)count;
}

/* Settles which elements to take. False if there are none. */
__noinline int view_start(struct tt_view *view)
{
    if (!view || !view->limit || !view_is_possible(view))
        return false;
    view->position = 0;
    view->edge = view->limit;
    view->count = view_count(view, UINT64_MAX);
    if (view->count > view->limit) {
        view->edge = 0;
        for (uint64_t bit = TT_MAX_CONTENTS; bit; bit >>= 1)
            view_try_edge(view, view->edge | bit);
        view->count = view_count(view, view->edge);
    } else if (!view->strided) {
        view_dense(view, view->data, view->element_size, view->count);
    }
    int64_t stride = 1;
    for (int i = TT_MAX_RANK - 1; i >= 0 && !view->strided; i--) {
        view->strides[i] = stride;
        stride *= (uint32_t)i < view->rank ? view->shape[i] : 1;
    }
    return view->count != 0;
}

__noinline int view_locate(struct tt_view *view)
{
    if (!view)
        return 0;
    const uint64_t edge = view->edge;
    uint64_t rest = view->position;

    view->address = view->data;
    view->run = 1;
    for (int i = TT_MAX_RANK - 1; i >= 0; i--) {
        if ((uint32_t)i >= view->rank)
            continue;
        const uint64_t length = view->shape[i], kept = length < edge ? length : edge;
        const uint64_t nth = rest % kept, index = index_within(nth, length, edge);
        rest /= kept;
        view->address += index * view->strides[i] * view->element_size;
        if ((uint32_t)i + 1 == view->rank && view->strides[i] == 1)
            view->run = (index == nth && length > edge ? (edge + 1) / 2 : kept) - nth;
    }
    return 0;
}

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
    const uint64_t filled = bpf_ringbuf_query(&tt_events, BPF_RB_AVAIL_DATA);
    uint64_t size = heads + (copier->chunk.unreadable ? 0 : copier->filled);
    barrier_var(size);
    /* Contents give way before events do, so that theirs can say that they are lost. */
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

static __noinline struct tt_copier *contents_copier(const struct hit *hit)
{
    struct tt_copier *copier = thread_copier(BPF_LOCAL_STORAGE_GET_F_CREATE);

    if (copier)
        copier->envelope = envelope_for(hit, RECORD_CONTENTS, 0);
    return copier;
}

/* NULL unless events of this kind are to have contents. One view may be filled and sent many times.
 */
static __always_inline struct tt_view *contents_view(const struct hit *hit, uint32_t kind)
{
    struct tt_copier *copier =
        filter_wants_values(&hit->control->filter, kind) ? contents_copier(hit) : NULL;

    return copier ? &copier->view : NULL;
}

static __always_inline void contents_send(const struct hit *hit, uint32_t slot)
{
    struct tt_copier *copier = thread_copier(0);

    if (!copier)
        return;
    copier->view.limit = hit->control->filter.value_limit;
    contents_send_view(slot);
}
