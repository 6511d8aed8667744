#include "runtimes/torch/components.h"

#include "common/shared.h"

#include <glib.h>
#include <string.h>

/* An operation belongs to the first family that lists its stem (see stem_of()). Failing that, to
 * the first that lists a substring of the stem among its `parts`. */
static const struct {
    uint64_t components;
    const char *stems, *parts;
} families[] = {
    {TT_ATTENTION, "", "attention transformer_encoder"},
    {TT_EMBEDDING, "", "embedding"},
    {TT_REORDER, "", "reorder"},
    {TT_DECONVOLUTION, "", "conv_transpose convolution_transpose"},
    {TT_CONVOLUTION, "conv_tbc", "convolution conv1d conv2d conv3d conv_dilated conv_depthwise"},
    {TT_MATMUL | TT_INNER_PRODUCT,
     "linear bilinear linear_pointwise linear_relu linear_leaky_relu linear_tanh",
     "linear_dynamic linear_relu_dynamic"},
    {TT_MATMUL,
     "mm bmm addbmm baddbmm mv addmv dot vdot inner outer ger addr einsum tensordot "
     "trilinear multi_dot vecdot",
     "matmul addmm _mm"},
    {TT_BATCH_NORMALIZATION, "", "batch_norm instance_norm"},
    {TT_LAYER_NORMALIZATION, "", "layer_norm rms_norm"},
    {TT_GROUP_NORMALIZATION, "", "group_norm"},
    {TT_SOFTMAX, "", "softmax"},
    {TT_POOLING, "", "pool"},
    {TT_RESAMPLING, "", "upsample grid_sampler"},
    {TT_RNN, "gru quantized_gru", "lstm rnn gru_"},
    {TT_PRELU, "prelu prelu_kernel", ""},
    {TT_SHUFFLE, "", "shuffle"},
    {TT_CONCAT, "cat concat concatenate stack hstack vstack dstack column_stack row_stack", ""},
    {TT_REORDER,
     "copy clone contiguous to to_copy type_as to_dense to_mkldnn copy_from repeat tile flip roll "
     "quantize_per_tensor quantize_per_channel dequantize",
     ""},
    {TT_MEMORY,
     "resize resize_as set fill zero zeros ones full zeros_like ones_like full_like new_zeros "
     "new_ones new_full scalar_tensor pin_memory record_stream",
     "empty"},
    {TT_VIEW,
     "unsafe_view unsafe_split unsafe_chunk unsafe_split_with_sizes as_strided squeeze "
     "unsqueeze t transpose detach",
     ""},
    {TT_REDUCTION,
     "sum nansum mean nanmean prod max min amax amin aminmax argmax argmin all any norm "
     "vector_norm std var std_mean var_mean logsumexp median cumsum cumprod count_nonzero",
     ""},
    {TT_BINARY,
     "add sub rsub mul div subtract multiply divide true_divide floor_divide remainder fmod pow "
     "maximum minimum fmax fmin atan2 hypot eq ne lt le gt ge and or xor iand ior ixor bitwise_and "
     "bitwise_or bitwise_xor logical_and logical_or logical_xor where masked_fill lerp addcmul "
     "addcdiv xlogy copysign",
     ""},
    {TT_ELTWISE,
     "relu relu6 leaky_relu rrelu gelu elu selu celu silu mish glu sigmoid log_sigmoid hardsigmoid "
     "hardswish hardtanh hardshrink softshrink softplus threshold tanh abs neg sign sgn exp exp2 "
     "expm1 log log2 log10 log1p logit sqrt rsqrt square reciprocal sin cos tan asin acos atan "
     "sinh cosh erf erfc erfinv floor ceil round trunc frac clamp clamp_min clamp_max clip "
     "nan_to_num isnan isinf isfinite bitwise_not logical_not",
     "dropout"},
};

/* "add" of "aten::_foreach_add_", "gelu" of "aten::gelu_backward". */
static char *stem_of(const char *name)
{
    static const char *const prefixes[] = {"foreach_", "native_", "mkldnn_",
                                           "special_", "linalg_", "sparse_"};
    const char *colon = strrchr(name, ':'), *start = colon ? colon + 1 : name;

    start += strspn(start, "_");
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(start, prefixes[i]))
            start += strlen(prefixes[i]);
    const char *end = strstr(start, "_backward");
    end = end ? end : start + strlen(start);
    while (end > start && end[-1] == '_')
        end--;
    return g_strndup(start, end - start);
}

static bool has_word(const char *words, const char *word)
{
    const size_t length = strlen(word);

    for (const char *at = words; length && (at = strstr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

static bool has_part(const char *stem, const char *parts)
{
    for (size_t length; (length = strcspn(parts, " ")); parts += length + !!parts[length])
        if (memmem(stem, strlen(stem), parts, length))
            return true;
    return false;
}

uint64_t torch_components(const char *name, bool is_view)
{
    g_autofree char *stem = stem_of(name);

    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        if (has_word(families[i].stems, stem))
            return families[i].components;
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        if (has_part(stem, families[i].parts))
            return families[i].components;
    return is_view ? TT_VIEW : TT_OTHER;
}
