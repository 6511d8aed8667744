/* Offers the elements of oneDNN's host tensors to --values and --find. */
#pragma once

#include "common/contents.bpf.h"

#include "onednn/onednn.h"

static __always_inline bool wants_elements(void)
{
    return tt_fixed_filter.find || tt_fixed_filter.value_kinds & KIND_BIT(TT_KIND_EXEC);
}

/* From dnnl_data_type_t, whose first values are the same in all versions. False for the others. */
static __always_inline bool view_set_type(struct tt_view *view, uint32_t data_type)
{
    static const uint8_t types[][2] = {{},           {TT_F16, 2},     {TT_BF16, 2},   {TT_F32, 4},
                                       {TT_I32, 4},  {TT_I8, 1},      {TT_U8, 1},     {TT_F64, 8},
                                       {TT_BOOL, 1}, {TT_F8_E5M2, 1}, {TT_F8_E4M3, 1}};
    const uint64_t index = AT_MOST(data_type, sizeof types / sizeof *types - 1);

    view->dtype = types[index][0];
    view->element_size = types[index][1];
    return index && index == data_type;
}

struct blocking {
    struct tt_view *view;
    uint64_t md;
    uint64_t stride; /* of the next block */
    uint32_t count;
    bool failed;
};

/* Takes the blocks from the innermost, and gives each a dimension of the view. */
static long split_dimension(uint32_t index, struct blocking *blocking)
{
    struct tt_view *view = blocking->view;
    const uint64_t at = blocking->md + (blocking->count - 1 - index) * sizeof(int64_t);
    const uint64_t size = read_u64(at + MD_BLOCK_SIZES);
    const uint64_t outer = AT_MOST(read_u64(at + MD_BLOCK_DIMS), TT_MAX_RANK - 1);
    const uint64_t inner = AT_MOST(view->rank, TT_MAX_RANK - 1);

    if (!size || view->rank++ >= TT_MAX_RANK)
        return blocking->failed = true;
    view->shape[inner] = (int64_t)size;
    view->strides[inner] = (int64_t)blocking->stride;
    view->weights[inner] = view->weights[outer];
    view->shape[outer] = (int64_t)((uint64_t)view->shape[outer] / size);
    view->weights[outer] *= size;
    blocking->stride *= size;
    return 0;
}

/* The padding of a blocked tensor is scanned too, but holds zeros. */
static __always_inline bool view_split_blocks(struct tt_view *view, uint64_t md, uint32_t count)
{
    struct blocking blocking = {view, md, 1, .count = count};
    uint64_t weight = 1;

    for (int i = TT_MAX_RANK - 1; i >= 0; i--) {
        view->weights[i] = weight;
        weight *= (uint32_t)i < view->rank ? view->shape[i] : 1;
    }
    read_target(view->shape, sizeof view->shape, md + MD_PADDED_DIMS);
    bpf_loop(count, split_dimension, &blocking, 0);
    return !blocking.failed;
}

/* Describes a memory descriptor's tensor in the view. Gives an enum onednn_offer. */
__noinline int onednn_view_memory(struct tt_view *view, uint64_t md, uint32_t md_rank,
                                  uint64_t data)
{
    if (!view || !view_set_type(view, read_u32(md + MD_DATA_TYPE)) ||
        read_u32(md + MD_FORMAT_KIND) != FORMAT_BLOCKED)
        return OFFER_NOTHING;
    const uint32_t blocks = read_u32(md + MD_BLOCK_COUNT);

    view->data = data + read_u64(md + MD_OFFSET) * view->element_size;
    view->rank = read_u32(md + md_rank);
    view->strided = true;
    read_target(view->shape, sizeof view->shape, md + MD_DIMS);
    read_target(view->strides, sizeof view->strides, md + MD_STRIDES);
    if (!blocks)
        return view->rank ? OFFER_ALL : OFFER_NOTHING;
    return view_split_blocks(view, md, blocks) ? OFFER_SCAN : OFFER_NOTHING;
}

static __always_inline void send_offer(const struct hit *hit, struct tt_view *view, int offer,
                                       uint32_t slot)
{
    view->weighted = offer == OFFER_SCAN;
    if (offer == OFFER_ALL)
        contents_send(hit, slot);
    else if (offer == OFFER_SCAN)
        contents_scan_view(slot);
    view->weighted = false;
}

/* The data of a memory object, or 0 unless its storage has this vtable, the host's. */
static __always_inline uint64_t host_data(const struct tt_onednn_layout *layout, uint64_t memory,
                                          uint64_t vtable)
{
    uint64_t storage = read_u64(memory + layout->memory_storage);

    if (layout->has_many_storages)
        storage = read_u64(storage);
    return read_u64(storage) == vtable ? read_u64(storage + layout->storage_data) : 0;
}
