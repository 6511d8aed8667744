#include "runtimes/onednn/attributes.h"

#include "runtimes/onednn/quantization.h"

#include <string.h>

#define MAX_POST_OPS 32

/* Evaluates getter(object, [index,] &outputs...), with no index if it is negative. The outputs are
 * left in call->scratch. */
static bool get(struct snapshot *snapshot, const char *getter, uint64_t object, int index,
                struct evaluation *call)
{
    const int first = index < 0 ? 1 : 2;

    *call = (struct evaluation){.arguments = {object, index}};
    for (int i = first; i < EVALUATOR_ARGUMENTS; i++)
        call->arguments[i] = SCRATCH(i - first);
    return snapshot_call(snapshot, getter, call);
}

/* :a:b:c, without the trailing ones that have their default value. */
static void append_reals(GString *out, const float *values, const float *defaults, int count)
{
    while (count && values[count - 1] == defaults[count - 1])
        count--;
    for (int i = 0; i < count; i++)
        g_string_append_printf(out, ":%g", values[i]);
}

static void append_eltwise(GString *out, struct snapshot *snapshot, uint64_t post_ops, int index)
{
    const bool legacy = snapshot->library->version.major == 2; /* it has a scale, first */
    struct evaluation call;

    snapshot->failed |= !get(snapshot, "dnnl_post_ops_get_params_eltwise", post_ops, index, &call);
    const uint64_t *outputs = call.scratch + legacy;
    const float values[] = {real_from_bits(outputs[1]), real_from_bits(outputs[2]),
                            legacy ? real_from_bits(call.scratch[0]) : 1};
    g_string_append(out, library_name(snapshot->library, NAME_ALGORITHM, outputs[0]));
    append_reals(out, values, (const float[]){0, 0, 1}, G_N_ELEMENTS(values));
}

static void append_sum(GString *out, struct snapshot *snapshot, uint64_t post_ops, int index)
{
    struct evaluation call;

    snapshot->failed |= !get(snapshot, "dnnl_post_ops_get_params_sum_v3", post_ops, index, &call) &&
                        !get(snapshot, "dnnl_post_ops_get_params_sum", post_ops, index, &call);
    const float scale = real_from_bits(call.scratch[0]);
    const int32_t zero_point = (int32_t)call.scratch[1], data_type = (int32_t)call.scratch[2];
    g_string_append(out, "sum");
    if (scale != 1 || zero_point || data_type)
        g_string_append_printf(out, ":%g", scale);
    if (zero_point || data_type)
        g_string_append_printf(out, ":%d", zero_point);
    if (data_type)
        g_string_append_printf(out, ":%s",
                               library_name(snapshot->library, NAME_DATA_TYPE, data_type));
}

static void append_binary(GString *out, struct snapshot *snapshot, uint64_t post_ops, int index)
{
    struct library *library = snapshot->library;
    struct evaluation call;

    snapshot->failed |= !get(snapshot, "dnnl_post_ops_get_params_binary", post_ops, index, &call);
    const struct md md = snapshot_md_at(snapshot, call.scratch[1]);
    g_string_append_printf(out, "%s:%s:%u", library_name(library, NAME_ALGORITHM, call.scratch[0]),
                           library_name(library, NAME_DATA_TYPE, md.is.data_type),
                           md_broadcast_mask(&md));
    if (md.is.format_kind == FORMAT_ANY) {
        g_string_append(out, ":any");
    } else if (__builtin_popcount(md_broadcast_mask(&md)) != 1) {
        g_string_append_c(out, ':');
        md_append_tag(out, &md);
    }
}

static void append_post_op(GString *out, struct snapshot *snapshot, uint64_t post_ops, int index)
{
    struct evaluation call;

    snapshot->failed |= !get(snapshot, "dnnl_post_ops_get_kind", post_ops, index, &call);
    const char *kind = library_name(snapshot->library, NAME_KIND, call.result);
    if (strcmp(kind, "eltwise") == 0)
        append_eltwise(out, snapshot, post_ops, index);
    else if (strcmp(kind, "sum") == 0)
        append_sum(out, snapshot, post_ops, index);
    else if (strcmp(kind, "binary") == 0)
        append_binary(out, snapshot, post_ops, index);
    else if (strcmp(kind, "prelu") == 0 &&
             get(snapshot, "dnnl_post_ops_get_params_prelu", post_ops, index, &call))
        g_string_append_printf(out, "prelu:%d", (int)call.scratch[0]);
    else
        snapshot->failed = true; /* a fused convolution changes the rest of the line too */
}

static void append_post_ops(GString *out, struct snapshot *snapshot, uint64_t attributes)
{
    struct evaluation list, length;

    if (!get(snapshot, "dnnl_primitive_attr_get_post_ops", attributes, -1, &list) ||
        !get(snapshot, "dnnl_post_ops_len", list.scratch[0], -1, &length) ||
        (uint32_t)length.result > MAX_POST_OPS) {
        snapshot->failed = true;
        return;
    }
    for (int i = 0; i < (int)length.result; i++) {
        g_string_append(out, i ? "+" : "attr-post-ops:");
        append_post_op(out, snapshot, list.scratch[0], i);
    }
    g_string_append(out, (int)length.result ? " " : "");
}

/* Appends a mode unless it is the default, 0, or this version lacks the getter. */
static void append_mode(GString *out, struct snapshot *snapshot, uint64_t attributes,
                        const char *getter, const char *label, enum naming naming)
{
    struct evaluation call;

    if (get(snapshot, getter, attributes, -1, &call) && call.scratch[0])
        g_string_append_printf(out, "attr-%s:%s ", label,
                               library_name(snapshot->library, naming, call.scratch[0]));
}

void attributes_append(GString *out, struct snapshot *snapshot)
{
    const uint64_t attributes = snapshot->impl + snapshot->library->impl_attributes;
    const bool legacy = snapshot->library->version.major == 2;
    struct evaluation call;

    if (!snapshot->library->impl_attributes) {
        snapshot->failed = true;
        return;
    }
    append_mode(out, snapshot, attributes, "dnnl_primitive_attr_get_scratchpad_mode", "scratchpad",
                NAME_SCRATCHPAD);
    append_mode(out, snapshot, attributes, "dnnl_primitive_attr_get_fpmath_mode",
                legacy ? "fpmath_mode" : "fpmath", NAME_FPMATH);
    append_mode(out, snapshot, attributes, "dnnl_primitive_attr_get_accumulation_mode", "acc-mode",
                NAME_ACCUMULATION);
    if (get(snapshot, "dnnl_primitive_attr_get_deterministic", attributes, -1, &call) &&
        call.scratch[0])
        g_string_append(out, "attr-deterministic:1 ");
    quantization_append(out, snapshot, attributes);
    append_post_ops(out, snapshot, attributes);
    /* 2.x leaves a space after the last one. */
    if (!legacy && out->str[out->len - 1] == ' ')
        g_string_truncate(out, out->len - 1);
}
