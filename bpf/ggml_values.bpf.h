/* The contents of ggml's tensors.
 *
 * While one thread waits in the probe at the start of a node, the others are already writing that
 * node's output, though they cannot get past it. What lies there is neither the old value nor the
 * new, so it is withheld. */
#pragma once

#include "contents.bpf.h"

#include "ggml.h"

#define FIELD(tensor, field) ((tensor) + offsetof(struct ggml_tensor, field))

struct extent {
    uint64_t start, end;
};

static __always_inline bool wants_values(const struct hit *hit)
{
    return filter_wants_values(&hit->control->filter, TT_KIND_EXEC);
}

/* It errs on the large side for a quantised type. */
static __always_inline struct extent read_extent(struct ggml_tensor_head *head, uint64_t tensor)
{
    const uint64_t data = read_u64(FIELD(tensor, data));
    uint64_t size;

    read_target(head, sizeof *head, tensor);
    size = head->nb[0];
    for (int i = 0; i < GGML_MAX_DIMS; i++)
        size += (head->ne[i] - 1) * head->nb[i];
    return (struct extent){data, data + size};
}

/* What other threads may be writing. The parameters start with the thread's index and their count.
 */
static __noinline void find_unsettled(struct extent *unsettled, uint64_t parameters, uint64_t node)
{
    struct ggml_tensor_head head;

    *unsettled =
        read_u32(parameters + sizeof(int)) == 1 ? (struct extent){0} : read_extent(&head, node);
}

/* False if the tensor is withheld. The element size is 0 for a type that has no plain elements. */
static __noinline bool view_tensor(struct tt_view *view, const struct tt_ggml_dialect *dialect,
                                   uint64_t tensor, const struct extent *unsettled)
{
    struct ggml_tensor_head head;
    const struct extent extent = read_extent(&head, tensor);
    const uint64_t type = head.type;
    const uint64_t size = type < GGML_MAX_TYPES ? dialect->element_sizes[type] : 0;

    view->element_size = size;
    if (!size)
        return true;
    uint64_t misalignment = 0;
    for (int i = 0; i < GGML_MAX_DIMS; i++) {
        view->shape[GGML_MAX_DIMS - 1 - i] = head.ne[i];
        view->strides[GGML_MAX_DIMS - 1 - i] = (int64_t)(head.nb[i] / size);
        misalignment |= head.nb[i] % size;
    }
    if (misalignment || (extent.start < unsettled->end && unsettled->start < extent.end))
        return false;
    view->data = extent.start;
    view->rank = GGML_MAX_DIMS;
    view->strided = true;
    return true;
}

/* False if the tensor is withheld. The loader explains a type that has no plain elements. */
static __noinline bool send_values(const struct hit *hit, const struct tt_ggml_dialect *dialect,
                                   uint64_t tensor, uint32_t slot, const struct extent *unsettled)
{
    struct tt_view *view = contents_view(hit, TT_KIND_EXEC);

    if (!view || !view_tensor(view, dialect, tensor, unsettled))
        return false;
    if (view->element_size)
        contents_send(hit, slot);
    return true;
}
