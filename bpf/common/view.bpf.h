/* Where a tensor's elements are in the target, whatever the runtime. */
#pragma once

#include "common/contents.h"
#include "common/ring.bpf.h"

struct tt_view {
    uint64_t data;
    uint32_t element_size; /* 1, 2, 4, 8 or 16 */
    uint32_t dtype;        /* an enum tt_dtype, at least where scan_knows() it */
    uint32_t rank;
    bool strided;
    int64_t shape[TT_MAX_RANK];   /* from the outermost dimension */
    int64_t strides[TT_MAX_RANK]; /* in elements, if `strided` */

    /* If `weighted`, what one element along each dimension adds to the index that a scan reports,
     * for a view whose dimensions are not the tensor's own. Whoever sets it clears it again. */
    bool weighted;
    uint64_t weights[TT_MAX_RANK];

    uint64_t limit; /* elements to take at most */

    /* Set by view_start() and view_locate(). */
    uint64_t edge, count;
    uint64_t position;     /* elements taken so far */
    uint64_t address, run; /* of the next element, and how many follow it directly */
};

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

/* Chooses the largest `edge` (see contents.h) that keeps the elements within `limit`. False if
 * there are none to take. */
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
