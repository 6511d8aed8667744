#include "runtimes/onednn/memory_desc.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

#define RUNTIME_VALUE INT64_MIN
#define MAX_BLOCK (1 << 20)

enum { EXTRA_S8S8 = 1, EXTRA_SCALE_ADJUST = 2, EXTRA_ZERO_POINT = 8 };

G_STATIC_ASSERT(MD_DIMS + offsetof(struct md_body, data_type) == MD_DATA_TYPE);
G_STATIC_ASSERT(MD_DIMS + offsetof(struct md_body, padded_dims) == MD_PADDED_DIMS);
G_STATIC_ASSERT(MD_DIMS + offsetof(struct md_body, offset) == MD_OFFSET);
G_STATIC_ASSERT(MD_DIMS + offsetof(struct md_body, strides) == MD_STRIDES);
G_STATIC_ASSERT(MD_DIMS + offsetof(struct md_body, block_dims) == MD_BLOCK_DIMS);
G_STATIC_ASSERT(MD_DIMS + sizeof(struct md_body) == 616);

static bool has_valid_blocks(const struct md *md)
{
    int64_t elements = 1;

    if (md->is.block_count < 0 || md->is.block_count > MD_MAX_RANK)
        return false;
    for (int i = 0; i < md->is.block_count; i++)
        if (md->is.block_dims[i] < 0 || md->is.block_dims[i] >= md->rank ||
            md->is.block_sizes[i] < 1 || md->is.block_sizes[i] > MAX_BLOCK ||
            (elements *= md->is.block_sizes[i]) > MAX_BLOCK)
            return false;
    return true;
}

bool md_read(const struct library *library, const void *bytes, size_t size, struct md *md)
{
    const char *start = bytes;

    *md = (struct md){0};
    memcpy(&md->rank, start + library->layout.md_rank, sizeof md->rank);
    memcpy(&md->is, start + MD_DIMS, MIN(size - MD_DIMS, sizeof md->is));
    if (size >= library->md_extra + sizeof md->extra)
        memcpy(&md->extra, start + library->md_extra, sizeof md->extra);
    return md->rank >= 0 && md->rank <= MD_MAX_RANK &&
           (md->is.format_kind != FORMAT_BLOCKED || has_valid_blocks(md));
}

static unsigned mask_of(const struct md *md, const int64_t *values, int64_t sought)
{
    unsigned mask = 0;

    for (int d = 0; d < md->rank; d++)
        mask |= (values[d] == sought) << d;
    return mask;
}

unsigned md_broadcast_mask(const struct md *md)
{
    return ~mask_of(md, md->is.dims, 1) & ((1U << md->rank) - 1);
}

unsigned md_runtime_mask(const struct md *md)
{
    return mask_of(md, md->is.dims, RUNTIME_VALUE);
}

static bool has_runtime_strides(const struct md *md)
{
    return md->is.format_kind == FORMAT_BLOCKED && mask_of(md, md->is.strides, RUNTIME_VALUE);
}

bool md_has_runtime_values(const struct md *md)
{
    return md_runtime_mask(md) || has_runtime_strides(md);
}

/* The size of the blocks along a dimension, or along all for -1. */
static int64_t block_of(const struct md *md, int dimension)
{
    int64_t block = 1;

    for (int i = 0; i < md->is.block_count; i++)
        if (dimension < 0 || md->is.block_dims[i] == dimension)
            block *= md->is.block_sizes[i];
    return block;
}

static int64_t outer_extent(const struct md *md, int dimension)
{
    return md->is.padded_dims[dimension] / block_of(md, dimension);
}

/* The largest stride comes first, and 0 counts as largest; then the larger extent. */
static int compare_dimensions(const void *left, const void *right, void *context)
{
    const struct md *md = context;
    const int a = *(const int *)left, b = *(const int *)right;
    const uint64_t stride_a = (uint64_t)md->is.strides[a] - 1,
                   stride_b = (uint64_t)md->is.strides[b] - 1;

    if (stride_a != stride_b)
        return stride_a > stride_b ? -1 : 1;
    if (outer_extent(md, a) != outer_extent(md, b))
        return outer_extent(md, a) > outer_extent(md, b) ? -1 : 1;
    return a - b;
}

void md_append_tag(GString *out, const struct md *md)
{
    int order[MD_MAX_RANK];

    if (has_runtime_strides(md)) {
        g_string_append_c(out, '*');
        return;
    }
    for (int d = 0; d < md->rank; d++)
        order[d] = d;
    qsort_r(order, md->rank, sizeof *order, compare_dimensions, (void *)md);
    for (int i = 0; i < md->rank; i++)
        g_string_append_c(out, (block_of(md, order[i]) == 1 ? 'a' : 'A') + order[i]);
    for (int i = 0; i < md->is.block_count; i++) {
        text_append_signed(out, md->is.block_sizes[i]);
        g_string_append_c(out, 'a' + md->is.block_dims[i]);
    }
}

static bool is_dense(const struct md *md)
{
    uint64_t elements = 1, span = 1;

    if (mask_of(md, md->is.strides, 0))
        return false;
    for (int d = 0; d < md->rank; d++) {
        const uint64_t extent = outer_extent(md, d);
        elements *= (uint64_t)md->is.padded_dims[d];
        span = MAX(span, extent == 1 ? 1 : extent * (uint64_t)md->is.strides[d]);
    }
    return !elements || elements == (span == 1 ? (uint64_t)block_of(md, -1) : span);
}

static void append_values(GString *out, const struct md *md, const int64_t *values)
{
    for (int d = 0; d < md->rank; d++) {
        if (d)
            g_string_append_c(out, 'x');
        if (values[d] == RUNTIME_VALUE)
            g_string_append_c(out, '*');
        else
            text_append_signed(out, values[d]);
    }
}

static void append_properties(GString *out, const struct md *md)
{
    const size_t bytes = md->rank * sizeof(int64_t);

    if (md->chosen)
        g_string_append_c(out, 'a');
    if (memcmp(md->is.dims, md->is.padded_dims, bytes) != 0)
        g_string_append_c(out, 'p');
    if (memcmp(md->is.padded_offsets, (const int64_t[MD_MAX_RANK]){0}, bytes) != 0)
        g_string_append_c(out, 'o');
    if (md->is.offset)
        g_string_append_c(out, '0');
}

static void append_extra(GString *out, const struct md_extra *extra)
{
    g_string_append(out, ":f");
    text_append_unsigned(out, extra->flags);
    if (extra->flags & EXTRA_S8S8)
        g_string_append_printf(out, ":s8m%d", extra->compensation_mask);
    if (extra->flags & EXTRA_ZERO_POINT)
        g_string_append_printf(out, ":zpm%d", extra->zero_point_mask);
    if (extra->flags & EXTRA_SCALE_ADJUST && extra->scale_adjust != 1)
        g_string_append_printf(out, ":sa%g", extra->scale_adjust);
}

void md_append(GString *out, struct library *library, const char *label, const struct md *md)
{
    const bool legacy = library->version.major == 2, blocked = md->is.format_kind == FORMAT_BLOCKED;

    g_string_append_printf(out, "%s%c%s:", label, legacy ? '_' : ':',
                           library_name(library, NAME_DATA_TYPE, md->is.data_type));
    append_properties(out, md);
    g_string_append_printf(out,
                           ":%s:", library_name(library, NAME_FORMAT_KIND, md->is.format_kind));
    if (blocked)
        md_append_tag(out, md);
    if (!legacy) {
        g_string_append(out, md->is.format_kind == FORMAT_ANY ? "any:" : ":");
        if (blocked && !md_has_runtime_values(md) && !is_dense(md))
            append_values(out, md, md->is.strides);
    }
    if (legacy || md->rank)
        append_extra(out, &md->extra);
    else
        g_string_append_c(out, ':');
}

void md_append_dims(GString *out, const struct md *md)
{
    append_values(out, md, md->is.dims);
}

void md_append_image(GString *out, const struct md *md)
{
    static const char *const spatial[] = {"id", "ih", "iw"};
    const int64_t *dims = md->is.dims;

    if (md->rank < 2 || md->rank > 5) {
        g_string_append(out, md->rank == 1 ? "x" : "");
        md_append_dims(out, md);
        return;
    }
    g_string_append_printf(out, "mb%" PRId64 "ic%" PRId64, dims[0], dims[1]);
    for (int d = 2; d < md->rank; d++)
        g_string_append_printf(out, "%s%" PRId64, spatial[d + 3 - md->rank], dims[d]);
}
