/* The contents of ggml's tensors.
 *
 * While one thread waits in the probe at the start of a node, the others are already writing that
 * node's output, though they cannot get past it. What lies there is neither the old value nor the
 * new, so it is withheld. A scan can do better: see ggml_scans.bpf.h. */
#pragma once

#include "common/contents.bpf.h"

#include "ggml/ggml.h"

#define FIELD(tensor, field) ((tensor) + offsetof(struct ggml_tensor, field))

struct extent {
    uint64_t start, end;
    uint64_t layout; /* equal for tensors that have the same elements there, in the same order */
};

struct pending_output {
    struct extent extent;
    struct scan before; /* of the old contents, if the node works in place */
};

/* These numbers are in model files, and so never change. */
enum { GGML_F32, GGML_F16, GGML_F64 = 28, GGML_BF16 = 30 };

static __always_inline bool wants_values(const struct hit *hit)
{
    return filter_wants_elements(&hit->control->filter, TT_KIND_EXEC);
}

static __always_inline bool extents_overlap(struct extent one, struct extent other)
{
    return one.start < other.end && other.start < one.end;
}

/* The memory that a tensor covers; an overestimate for a quantised type. */
static __always_inline struct extent read_extent(struct ggml_tensor_head *head, uint64_t tensor)
{
    const uint64_t data = read_u64(FIELD(tensor, data)), mixer = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t size, layout = 0;

    read_target(head, sizeof *head, tensor);
    size = head->nb[0];
    /* A contiguous tensor adds nothing to the layout, whatever its shape. */
    for (int i = 0; i < GGML_MAX_DIMS; i++) {
        layout = layout * mixer + (head->ne[i] - 1) * (head->nb[i] - size);
        size += (head->ne[i] - 1) * head->nb[i];
    }
    return (struct extent){data, data + size, layout * mixer + head->type};
}

/* Points the view at a tensor. It gets no data if the strides are not whole elements. If
 * `numbering` is NULL, only floating-point types have a size. */
static __noinline void view_tensor(struct tt_view *view, struct extent *extent, uint64_t tensor,
                                   const struct tt_ggml_numbering *numbering)
{
    struct ggml_tensor_head head;
    uint64_t misalignment = 0;

    *extent = read_extent(&head, tensor);
    const uint64_t type = head.type;
    view->dtype = type == GGML_F32    ? TT_F32
                  : type == GGML_F16  ? TT_F16
                  : type == GGML_BF16 ? TT_BF16
                  : type == GGML_F64  ? TT_F64
                                      : TT_DTYPE_UNKNOWN;
    const uint64_t size = numbering && type < GGML_MAX_TYPES
                              ? numbering->element_sizes[AT_MOST(type, GGML_MAX_TYPES - 1)]
                              : tt_dtype_size(view->dtype);
    for (int i = 0; size && i < GGML_MAX_DIMS; i++) {
        view->shape[GGML_MAX_DIMS - 1 - i] = head.ne[i];
        view->strides[GGML_MAX_DIMS - 1 - i] = (int64_t)(head.nb[i] / size);
        misalignment |= head.nb[i] % size;
    }
    view->data = misalignment ? 0 : extent->start;
    view->element_size = size;
    view->rank = GGML_MAX_DIMS;
    view->strided = true;
}

/* Finds the memory that other threads may be writing: the node's output, unless there is only one
 * thread. The thread count is the second int of ggml_compute_params. */
static __noinline void find_pending_output(struct extent *pending, uint64_t parameters,
                                           uint64_t node)
{
    struct ggml_tensor_head head;

    *pending =
        read_u32(parameters + sizeof(int)) == 1 ? (struct extent){0} : read_extent(&head, node);
}

/* Sends a tensor's contents and gives the slot, or 0 if they are withheld. A quantised type gets
 * its slot without contents, so that user space can say why they are missing. */
static __noinline uint32_t send_values(const struct hit *hit,
                                       const struct tt_ggml_numbering *numbering, uint64_t tensor,
                                       uint32_t slot, const struct pending_output *pending)
{
    struct tt_view *view = contents_view(hit, TT_KIND_EXEC);
    const struct extent *written = &pending->extent;
    struct extent extent;

    if (!view)
        return 0;
    view_tensor(view, &extent, tensor, numbering);
    if (!view->element_size)
        return slot;
    if (!view->data)
        return 0;
    if (!extents_overlap(extent, *written)) {
        contents_send(hit, slot);
        return slot;
    }
    struct tt_scanner *scanner = thread_scanner(0);
    if (!scanner || pending->before.state == SCAN_NONE || extent.start != written->start ||
        extent.end != written->end || extent.layout != written->layout)
        return 0;
    scanner->scan = pending->before;
    scan_send(slot);
    return slot | SLOT_SCAN_ONLY;
}
