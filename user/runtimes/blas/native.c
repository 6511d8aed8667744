#include "runtimes/blas/native.h"

#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>

/* An event from a capture may have any attributes, or none. */
static bool get_int(const struct event *event, const char *key, int64_t *value)
{
    const struct attribute *attribute = event_attribute(event, key);

    if (!attribute || attribute->type != ATTRIBUTE_INT)
        return false;
    *value = attribute->integer;
    return true;
}

static void append_descriptor(GString *out, const char *argument, const struct tensor *tensor,
                              bool transposed)
{
    const bool is_signed = tensor->dtype[0] == 'i';

    g_string_append_printf(out, "%s_%s", argument, is_signed ? "s" : "");
    text_append_escaped(out, tensor->dtype + is_signed);
    g_string_append_printf(out, "::blocked:%s:f0", transposed ? "ba" : "ab");
}

static void append_factor(GString *out, const char *label, const struct attribute *factor,
                          double usual)
{
    if (factor && factor->type == ATTRIBUTE_FLOAT && factor->real != usual)
        g_string_append_printf(out, "%s:%g ", label, factor->real);
}

bool blas_native(GString *out, const struct event *event, const struct line_style *style,
                 G_GNUC_UNUSED bool first)
{
    const bool transa = g_strcmp0(event_text(event, "transa"), "N") != 0;
    const bool transb = g_strcmp0(event_text(event, "transb"), "N") != 0;
    int64_t m, n, k, lda, ldb;

    if (!g_str_has_prefix(event->name, "dnnl_") || event->status == STATUS_UNFINISHED ||
        event->tensor_count != 3 || !get_int(event, "m", &m) || !get_int(event, "n", &n) ||
        !get_int(event, "k", &k) || !get_int(event, "lda", &lda) || !get_int(event, "ldb", &ldb))
        return false;
    g_string_append(out, "onednn_verbose,v1,");
    if (style->timestamp) {
        text_append_timestamp(out, event->time_ns + style->wall_offset_ns);
        g_string_append_c(out, ',');
    }
    g_string_append(out, "primitive,exec,cpu,gemm_api,,undef,");
    append_descriptor(out, "src", &event->tensors[0], transa);
    append_descriptor(out, " wei", &event->tensors[1], transb);
    append_descriptor(out, " dst", &event->tensors[2], false);
    g_string_append_c(out, ',');
    if (lda != (transa ? m : k))
        g_string_append_printf(out, "lda:%" PRId64 " ", lda);
    if (ldb != (transb ? k : n))
        g_string_append_printf(out, "ldb:%" PRId64 " ", ldb);
    append_factor(out, "attr-scales:src:common", event_attribute(event, "alpha"), 1);
    append_factor(out, "attr-post-ops:sum", event_attribute(event, "beta"), 0);
    g_string_append_printf(out, ",,%" PRId64 "x%" PRId64 ":%" PRId64 "x%" PRId64 ",%g\n", m, k, k,
                           n, (double)event->duration_ns / NS_PER_MS);
    return true;
}
