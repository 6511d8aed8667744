#include "runtimes/ggml/operations.h"

#include <glib.h>
#include <string.h>

/* The first match counts. */
static const struct {
    uint64_t components;
    const char *patterns;
} families[] = {
    {TT_MATMUL, "MUL_MAT* OUT_PROD"},
    {TT_ATTENTION, "FLASH_ATTN* GATED_LINEAR_ATTN"},
    {TT_DECONVOLUTION, "CONV_TRANSPOSE*"},
    {TT_CONVOLUTION, "CONV_* IM2COL* SSM_CONV"},
    {TT_POOLING, "POOL_*"},
    {TT_SOFTMAX, "SOFT_MAX*"},
    {TT_GROUP_NORMALIZATION, "GROUP_NORM"},
    {TT_LAYER_NORMALIZATION, "NORM RMS_NORM* L2_NORM"},
    {TT_EMBEDDING, "GET_ROWS* ROPE* TIMESTEP_EMBEDDING"},
    {TT_RNN, "RWKV_* SSM_SCAN GATED_DELTA_NET"},
    {TT_BINARY, "ADD ADD1 ADD_ID ACC SUB MUL DIV"},
    {TT_ELTWISE, "UNARY GLU SILU_BACK LEAKY_RELU SQR SQRT LOG SIN COS SCALE CLAMP"},
    {TT_REDUCTION, "SUM SUM_ROWS CUMSUM MEAN ARGMAX COUNT_EQUAL REPEAT_BACK"},
    {TT_CONCAT, "CONCAT"},
    {TT_RESAMPLING, "UPSCALE"},
    {TT_REORDER, "DUP CPY CONT SET SET_ROWS"},
    {TT_VIEW, "NONE VIEW RESHAPE PERMUTE TRANSPOSE"},
};

uint64_t operation_components(const char *name)
{
    for (size_t i = 0; name && i < G_N_ELEMENTS(families); i++) {
        g_auto(GStrv) patterns = g_strsplit(families[i].patterns, " ", -1);
        for (char **pattern = patterns; *pattern; pattern++)
            if (g_pattern_match_simple(*pattern, name))
                return families[i].components;
    }
    return TT_OTHER;
}

bool operations_any_admitted(const struct tt_filter *filter)
{
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        if (filter_admits(filter, TT_KIND_EXEC, families[i].components))
            return true;
    return filter_admits(filter, TT_KIND_EXEC, TT_OTHER);
}

static double extent(const struct ggml_tensor_info *tensor, int dimension)
{
    return (double)tensor->head.ne[dimension];
}

double element_count(const struct ggml_tensor_info *tensor)
{
    return extent(tensor, 0) * extent(tensor, 1) * extent(tensor, 2) * extent(tensor, 3);
}

static double multiplications(const char *name, const struct ggml_tensor_info *inputs,
                              unsigned input_count, const struct ggml_tensor_info *node)
{
    const struct ggml_tensor_info *first = inputs, *second = inputs + 1;

    if (strcmp(name, "MUL_MAT") == 0 || strcmp(name, "MUL_MAT_ID") == 0)
        return element_count(node) * extent(first, 0);
    if (strcmp(name, "OUT_PROD") == 0)
        return element_count(node) * extent(first, 1);
    /* The kernel comes first: width, height, channels in (1 if depthwise), channels out. */
    if (strcmp(name, "CONV_2D") == 0 || strcmp(name, "CONV_2D_DW") == 0)
        return element_count(node) * extent(first, 0) * extent(first, 1) * extent(first, 2);
    /* Here the kernel's last two dimensions are channels out, then channels in. */
    if (strcmp(name, "CONV_TRANSPOSE_1D") == 0)
        return element_count(second) * extent(first, 0) * extent(first, 1);
    if (strcmp(name, "CONV_TRANSPOSE_2D") == 0)
        return element_count(second) * extent(first, 0) * extent(first, 1) * extent(first, 2);
    /* Each key is multiplied with all the queries, and each value adds to the whole result. */
    if (strcmp(name, "FLASH_ATTN_EXT") == 0 && input_count >= 3)
        return (element_count(first) + element_count(node)) * extent(second, 1);
    return 0;
}

double operation_flops(const char *name, const struct ggml_tensor_info *inputs,
                       unsigned input_count, const struct ggml_tensor_info *node)
{
    return input_count >= 2 ? 2 * multiplications(name, inputs, input_count, node) : 0;
}
