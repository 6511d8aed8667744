/* oneDNN's memory descriptor, and the ways in which its verbose line spells one. */
#pragma once

#include "runtimes/onednn/library.h"

#define MD_MAX_RANK 12

struct md {
    int rank;    /* 0 for an absent tensor */
    bool chosen; /* the user left the format to the library */

    /* As in the target, from MD_DIMS on. */
    struct md_body {
        int64_t dims[MD_MAX_RANK];
        uint32_t data_type;
        int64_t padded_dims[MD_MAX_RANK], padded_offsets[MD_MAX_RANK], offset;
        uint32_t format_kind;
        int64_t strides[MD_MAX_RANK];
        int32_t block_count;
        int64_t block_sizes[MD_MAX_RANK], block_dims[MD_MAX_RANK];
    } is;

    struct md_extra {
        uint64_t flags;
        int32_t compensation_mask;
        float scale_adjust;
        int32_t zero_point_mask;
    } extra;
};

/* `size` is ONEDNN_MD_HEAD or ONEDNN_MD_WHOLE. False if the bytes cannot be a descriptor. */
bool md_read(const struct library *library, const void *bytes, size_t size, struct md *md);

bool md_has_runtime_values(const struct md *md);

/* Bit d is set where dimension d is not 1. */
unsigned md_broadcast_mask(const struct md *md);

/* Bit d is set where dimension d is known only at run time. */
unsigned md_runtime_mask(const struct md *md);

/* src:f32:a:blocked:aBcd8b::f0, or for 2.x, src_f32::blocked:aBcd8b:f0 */
void md_append(GString *out, struct library *library, const char *label, const struct md *md);

/* aBcd8b */
void md_append_tag(GString *out, const struct md *md);

/* 2x8x4x4 */
void md_append_dims(GString *out, const struct md *md);

/* mb2ic8ih4iw4 */
void md_append_image(GString *out, const struct md *md);
