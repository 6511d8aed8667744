#include "runtimes/onednn/describe.h"

#include "runtimes/onednn/attributes.h"

#include <inttypes.h>
#include <string.h>

struct line {
    struct snapshot *snapshot;
    bool legacy, forward;
    bool for_data, for_weights; /* which gradient a backward pass gives */
    GString *descriptors, *auxiliary, *problem;
};

static void add_md(struct library *library, GString *descriptors, const char *label,
                   const struct md *md)
{
    if (descriptors->len)
        g_string_append_c(descriptors, ' ');
    md_append(descriptors, library, label, md);
}

/* Queries a descriptor and adds it to the line. */
static struct md add(struct line *line, const char *label, enum query query, int index)
{
    const struct md md = snapshot_md(line->snapshot, query, index);

    add_md(line->snapshot->library, line->descriptors, label, &md);
    return md;
}

/* 2.x prints an absent tensor, and 3.x omits it. */
static void add_optional(struct line *line, const char *label, enum query query, int index)
{
    if (line->legacy || snapshot_md(line->snapshot, query, index).rank)
        add(line, label, query, index);
}

static struct md add_source(struct line *line, const char *label)
{
    return add(line, label, line->for_data ? QUERY_DIFF_SRC : QUERY_SRC, 0);
}

static struct md add_destination(struct line *line)
{
    return add(line, "dst", line->forward ? QUERY_DST : QUERY_DIFF_DST, 0);
}

static struct md add_weights_and_bias(struct line *line)
{
    const enum query query = line->for_weights ? QUERY_DIFF_WEIGHTS : QUERY_WEIGHTS;
    const struct md weights = add(line, "wei", query, 0);

    add(line, "bia", query, 1);
    return weights;
}

static const char *add_algorithm(struct line *line)
{
    const char *name = library_name(line->snapshot->library, NAME_ALGORITHM,
                                    snapshot_integer(line->snapshot, QUERY_ALGORITHM));

    line->snapshot->failed |= *name == '?';
    g_string_append_printf(line->auxiliary, "alg:%s", name);
    return name;
}

static void add_real(struct line *line, const char *label, enum query query)
{
    g_string_append_printf(line->auxiliary, " %s:%g", label, snapshot_real(line->snapshot, query));
}

static void add_flags(struct line *line)
{
    const char *letters = line->legacy ? "GSRCH" : "GCHRAM", *order = "GSCHRAM";
    const int64_t flags = snapshot_integer(line->snapshot, QUERY_FLAGS);

    g_string_append(line->auxiliary, "flags:");
    for (; *order; order++)
        if (strchr(letters, *order) && flags >> (strchr(letters, *order) - letters) & 1)
            g_string_append_c(line->auxiliary, *order);
}

static void add_both_dims(GString *problem, const struct md *first, const struct md *second)
{
    md_append_dims(problem, first);
    g_string_append_c(problem, ':');
    md_append_dims(problem, second);
}

/* _ih8oh8kh3sh1dh0ph1_iw8ow8kw3sw1dw0pw1; without a kernel, _ih8oh16_iw8ow16. */
static void add_spatial(struct line *line, const struct md *in, const struct md *out,
                        const int64_t *kernel)
{
    static const enum query window[] = {QUERY_STRIDES, QUERY_DILATIONS, QUERY_PADDING};
    int64_t values[G_N_ELEMENTS(window)][MAX_SPATIAL];
    const int count = in->rank - 2;

    line->snapshot->failed |= count < 1 || count > MAX_SPATIAL;
    for (size_t i = 0; kernel && i < G_N_ELEMENTS(window); i++)
        snapshot_spatial(line->snapshot, window[i], values[i]);
    for (int d = 0; d < count && !line->snapshot->failed; d++) {
        const char axis = "dhw"[MAX_SPATIAL - count + d];
        g_string_append_printf(line->problem, "_i%c%" PRId64 "o%c%" PRId64, axis,
                               in->is.dims[d + 2], axis, out->is.dims[d + 2]);
        for (int i = -1; kernel && i < (int)G_N_ELEMENTS(window); i++)
            g_string_append_printf(line->problem, "%c%c%" PRId64, "ksdp"[i + 1], axis,
                                   i < 0 ? kernel[d] : values[i][d]);
    }
}

static void convolution(struct line *line)
{
    const struct md in = add_source(line, "src"), weights = add_weights_and_bias(line);
    const struct md out = add_destination(line);
    const bool grouped = weights.rank > in.rank;

    add_algorithm(line);
    if (grouped)
        g_string_append_printf(line->problem, "g%" PRId64, weights.is.dims[0]);
    g_string_append_printf(line->problem, "mb%" PRId64 "_ic%" PRId64 "oc%" PRId64, in.is.dims[0],
                           in.is.dims[1], out.is.dims[1]);
    add_spatial(line, &in, &out, weights.is.dims + 2 + grouped);
}

static void inner_product(struct line *line)
{
    const struct md in = add_source(line, "src");

    add_weights_and_bias(line);
    md_append_image(line->problem, &in);
    g_string_append_printf(line->problem, "oc%" PRId64, add_destination(line).is.dims[1]);
}

static void add_window(struct line *line, const int64_t *kernel)
{
    const struct md in = add_source(line, "src"), out = add_destination(line);

    add_algorithm(line);
    g_string_append_printf(line->problem, "mb%" PRId64 "ic%" PRId64, in.is.dims[0], in.is.dims[1]);
    add_spatial(line, &in, &out, kernel);
}

static void pooling(struct line *line)
{
    int64_t kernel[MAX_SPATIAL];

    snapshot_spatial(line->snapshot, QUERY_KERNEL, kernel);
    add_window(line, kernel);
    add_optional(line, "ws", QUERY_WORKSPACE, 0);
}

static void resampling(struct line *line)
{
    add_window(line, NULL);
}

void describe_operands(struct library *library, GString *descriptors, GString *problem,
                       const struct md *source, const struct md *weights, const struct md *bias,
                       const struct md *destination)
{
    add_md(library, descriptors, "src", source);
    if (weights)
        add_md(library, descriptors, "wei", weights);
    if (weights && bias->rank) {
        add_md(library, descriptors, "bia", bias);
        g_string_append_printf(descriptors, "_mask%u", md_broadcast_mask(bias));
    }
    add_md(library, descriptors, "dst", destination);
    if (!weights) {
        md_append_dims(problem, source);
        return;
    }
    add_both_dims(problem, source, weights);
    if (library->version.major == 2) {
        g_string_append_c(problem, ':');
        md_append_dims(problem, destination);
    }
}

static void matmul(struct line *line)
{
    const struct md in = snapshot_md(line->snapshot, QUERY_SRC, 0);
    const struct md weights = snapshot_md(line->snapshot, QUERY_WEIGHTS, 0);
    const struct md bias = snapshot_md(line->snapshot, QUERY_WEIGHTS, 1);
    const struct md out = snapshot_md(line->snapshot, QUERY_DST, 0);

    describe_operands(line->snapshot->library, line->descriptors, line->problem, &in, &weights,
                      &bias, &out);
    if (!line->legacy && (md_has_runtime_values(&in) || md_has_runtime_values(&weights) ||
                          md_has_runtime_values(&out)))
        g_string_append_printf(line->auxiliary, "runtime_dims_masks:%u:%u", md_runtime_mask(&in),
                               md_runtime_mask(&weights));
}

static void reorder(struct line *line)
{
    const struct md in = add(line, "src", QUERY_SRC, 0), out = add(line, "dst", QUERY_DST, 0);

    md_append_dims(line->problem, &in);
    if (!line->legacy && (md_has_runtime_values(&in) || md_has_runtime_values(&out)))
        g_string_append_printf(line->auxiliary, "runtime-dim-mask:%u", md_runtime_mask(&in));
}

static struct md add_data(struct line *line, enum query query)
{
    const struct md data = add(line, "data", query, 0);

    add_optional(line, "diff", QUERY_DIFF_SRC, 0);
    return data;
}

static void eltwise(struct line *line)
{
    const bool uses_output = g_str_has_suffix(add_algorithm(line), "use_dst_for_bwd");
    const struct md data = add_data(line, uses_output && !line->forward ? QUERY_DST : QUERY_SRC);

    add_real(line, "alpha", QUERY_ALPHA);
    add_real(line, "beta", QUERY_BETA);
    md_append_dims(line->problem, &data);
}

static void softmax(struct line *line)
{
    const struct md in = add_source(line, "src");

    add(line, "dst", QUERY_DST, 0);
    if (!line->forward)
        add(line, "diff_dst", QUERY_DIFF_DST, 0);
    line->snapshot->failed |= !g_str_has_prefix(add_algorithm(line), "softmax");
    g_string_append_printf(line->auxiliary, " axis:%" PRId64,
                           snapshot_integer(line->snapshot, QUERY_AXIS));
    md_append_dims(line->problem, &in);
}

static void binary(struct line *line)
{
    const struct md left = add(line, "src", QUERY_SRC, 0), right = add(line, "src", QUERY_SRC, 1);

    add_destination(line);
    line->snapshot->failed |= strcmp(add_algorithm(line), "binary_select") == 0;
    add_both_dims(line->problem, &left, &right);
}

static void reduction(struct line *line)
{
    const struct md in = add_source(line, "src"), out = add_destination(line);

    add_algorithm(line);
    add_real(line, "p", QUERY_P);
    add_real(line, "eps", QUERY_EPSILON);
    add_both_dims(line->problem, &in, &out);
}

static void batch_normalization(struct line *line)
{
    const struct md data = add_data(line, QUERY_SRC);

    add_flags(line);
    md_append_image(line->problem, &data);
}

static void lrn(struct line *line)
{
    const struct md data = add_data(line, QUERY_SRC);

    add_algorithm(line);
    md_append_image(line->problem, &data);
    g_string_append_printf(line->problem, "ls%" PRId64 "beta%g",
                           snapshot_integer(line->snapshot, QUERY_LOCAL_SIZE),
                           snapshot_real(line->snapshot, QUERY_BETA));
}

static void shuffle(struct line *line)
{
    const struct md data = add_source(line, "data");

    g_string_append_printf(line->auxiliary, "axis:%" PRId64 " group:%" PRId64,
                           snapshot_integer(line->snapshot, QUERY_AXIS),
                           snapshot_integer(line->snapshot, QUERY_GROUP_SIZE));
    md_append_dims(line->problem, &data);
}

static const struct {
    uint64_t components;
    void (*describe)(struct line *line);
} kinds[] = {
    {TT_CONVOLUTION | TT_DECONVOLUTION, convolution},
    {TT_INNER_PRODUCT, inner_product},
    {TT_POOLING, pooling},
    {TT_RESAMPLING, resampling},
    {TT_MATMUL, matmul},
    {TT_REORDER, reorder},
    {TT_ELTWISE, eltwise},
    {TT_SOFTMAX, softmax},
    {TT_BINARY, binary},
    {TT_REDUCTION, reduction},
    {TT_BATCH_NORMALIZATION, batch_normalization},
    {TT_LRN, lrn},
    {TT_SHUFFLE, shuffle},
};

char *describe_snapshot(struct snapshot *snapshot)
{
    g_autoptr(GString) descriptors = g_string_new(NULL), auxiliary = g_string_new(NULL);
    g_autoptr(GString) problem = g_string_new(NULL), info = g_string_new(NULL);
    g_autofree char *implementation = snapshot_implementation(snapshot);
    const char *engine = snapshot_engine(snapshot), *direction = snapshot_propagation(snapshot);
    const bool backward = g_str_has_prefix(direction, "backward");
    const bool for_weights = strcmp(direction, "backward_weights") == 0;
    struct line line = {.snapshot = snapshot,
                        .legacy = snapshot->library->version.major == 2,
                        .forward = !backward,
                        .for_data = backward && !for_weights,
                        .for_weights = for_weights,
                        .descriptors = descriptors,
                        .auxiliary = auxiliary,
                        .problem = problem};

    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (kinds[i].components & component_of_kind(snapshot->kind))
            kinds[i].describe(&line);
    if (!engine || !problem->len)
        return NULL;
    g_string_printf(info, "%s,%s,%s,%s,%s,", engine, snapshot->kind,
                    implementation ? implementation : "?", direction, descriptors->str);
    attributes_append(info, snapshot);
    return snapshot->failed ? NULL : g_strjoin(",", info->str, auxiliary->str, problem->str, NULL);
}
