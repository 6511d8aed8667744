#include "event/names.h"

#include <glib.h>

static const struct kind_names kinds[] = {
    [TT_KIND_ERROR] = {"error", "error", "critical"},
    [TT_KIND_WARN] = {"warn", "warn", "warn"},
    [TT_KIND_CREATE_CHECK] = {"create_check", "create:check", "info"},
    [TT_KIND_EXEC_CHECK] = {"exec_check", "exec:check", "error"},
    [TT_KIND_DISPATCH] = {"dispatch", "create:dispatch", "info"},
    [TT_KIND_DEBUGINFO] = {"debuginfo", "debuginfo", "debug"},
    [TT_KIND_INFO] = {"info", "info", "info"},
    [TT_KIND_EXEC] = {"exec", "exec", "info"},
    [TT_KIND_CREATE] = {"create", "create", "info"},
    [TT_KIND_EXTERNAL] = {"external", "exec:external", "info"},
    [TT_KIND_MEMORY] = {"memory", "memory", "info"},
    [TT_KIND_COMPILE] = {"compile", "compile", "info"},
    [TT_KIND_LOAD] = {"load", "load", "info"},
    [TT_KIND_STORE] = {"store", "store", "info"},
    [TT_KIND_REALIZATION] = {"realization", "realization", "info"},
    [TT_KIND_VAR] = {"var", "var", "info"},
    [TT_KIND_CALL] = {"call", "call", "info"},
    [TT_KIND_TENSOR] = {"tensor", "tensor", "info"},
    [KIND_USAGE] = {"usage", "usage", "info"},
    [KIND_STEP] = {"step", "step", "info"},
    [KIND_SAMPLE] = {"sample", "sample", "info"},
    [KIND_BACKWARD] = {"backward", "backward", "info"},
    [KIND_RANGE] = {"range", "range", "info"},
    [KIND_FINDING] = {"finding", "finding", "warn"},
    [KIND_GAP] = {"gap", "gap", "warn"},
    [KIND_LOST] = {"lost", "lost", "warn"},
};

/* clang-format off */
static const char *const components_by_bit[] = {
    "primitive", "reorder", "shuffle", "concat", "sum", "convolution", "deconvolution", "eltwise",
    "lrn", "batch_normalization", "inner_product", "rnn", "gemm", "binary", "matmul", "resampling",
    "pooling", "reduction", "prelu", "softmax", "layer_normalization", "group_normalization",
    "graph", "gemm_api", "ukernel",
    [32] = "attention", "embedding", "view", "memory", "compile", "kernel", "pipeline", "vm",
    "tensor", "other", "collective",
};

static const char *const dtypes[] = {
    "?", "f64", "f32", "f16", "bf16", "f8_e5m2", "f8_e4m3", "i64", "i32", "i16", "i8",
    "u64", "u32", "u16", "u8", "bool", "c64", "c128", "ptr",
};
/* clang-format on */

static const char *const cache_states[] = {
    [TT_CACHE_MISS] = "cache_miss",
    [TT_CACHE_HIT] = "cache_hit",
    [TT_CACHE_KERNEL_HIT] = "kernel_cache_hit",
    [TT_CACHE_PERSISTENT_HIT] = "persistent_cache_hit",
    [TT_CACHE_NESTED_HIT] = "nested_primitive_cache_hit",
};

const struct kind_names *kind_names(unsigned kind)
{
    return kind < G_N_ELEMENTS(kinds) && kinds[kind].json ? &kinds[kind] : NULL;
}

char *kinds_join(uint64_t set, const char *separator)
{
    GString *list = g_string_new(NULL);

    for (unsigned kind = 0; kind < KIND_FINDING; kind++)
        if (set & KIND_BIT(kind) && kind_names(kind))
            g_string_append_printf(list, "%s%s", list->len ? separator : "", kinds[kind].json);
    return g_string_free(list, false);
}

const char *component_bit_name(unsigned bit)
{
    return bit < G_N_ELEMENTS(components_by_bit) ? components_by_bit[bit] : NULL;
}

const char *component_name(uint64_t components)
{
    const uint64_t broad = TT_PRIMITIVE | TT_GRAPH | TT_KERNEL | TT_PIPELINE | TT_VM | TT_OTHER;
    uint64_t candidates = components & ~broad ? components & ~broad : components;

    /* Higher bits refine lower ones: gemm_api is a matmul, and so is attention. */
    while (candidates) {
        const unsigned bit = 63 - __builtin_clzll(candidates);
        if (component_bit_name(bit))
            return component_bit_name(bit);
        candidates &= ~(UINT64_C(1) << bit);
    }
    return components ? "other" : "";
}

uint64_t component_by_name(const char *name)
{
    for (unsigned bit = 0; bit < G_N_ELEMENTS(components_by_bit); bit++)
        if (g_strcmp0(components_by_bit[bit], name) == 0)
            return UINT64_C(1) << bit;
    return 0;
}

uint64_t components_with_primitives(uint64_t components)
{
    return components & TT_PRIMITIVE ? components | PRIMITIVE_COMPONENTS : components;
}

const char *dtype_name(unsigned dtype)
{
    return dtypes[dtype < G_N_ELEMENTS(dtypes) ? dtype : TT_DTYPE_UNKNOWN];
}

enum tt_dtype dtype_by_name(const char *name)
{
    for (unsigned dtype = 0; dtype < G_N_ELEMENTS(dtypes); dtype++)
        if (g_str_equal(dtypes[dtype], name))
            return dtype;
    return TT_DTYPE_UNKNOWN;
}

const char *cache_state_name(unsigned state)
{
    return state < G_N_ELEMENTS(cache_states) ? cache_states[state] : NULL;
}
