#include "runtimes/litert/components.h"

#include <glib.h>

/* The first match counts. LiteRT's names are in capitals. */
static const struct {
    uint64_t components;
    const char *patterns;
} families[] = {
    {TT_MATMUL | TT_INNER_PRODUCT, "FULLY_CONNECTED|*Fully Connected*"},
    {TT_MATMUL, "BATCH_MATMUL|STABLEHLO_DOT_GENERAL|Batch Matrix Multiply*"},
    {TT_DECONVOLUTION, "TRANSPOSE_CONV|CONV_3D_TRANSPOSE|Deconvolution*"},
    {TT_CONVOLUTION, "CONV_?D|DEPTHWISE_CONV_2D|STABLEHLO_CONVOLUTION|Convolution*"},
    {TT_POOLING, "*_POOL_2D|*Pooling*|Unpooling*"},
    {TT_SOFTMAX, "*SOFTMAX|Softmax*"},
    {TT_LRN, "LOCAL_RESPONSE_NORMALIZATION"},
    {TT_LAYER_NORMALIZATION, "L2_NORMALIZATION"},
    {TT_PRELU, "PRELU"},
    {TT_EMBEDDING, "EMBEDDING_LOOKUP*|GATHER*|RoPE*"},
    {TT_RNN, "*LSTM|*RNN|SVDF"},
    {TT_SUM, "ADD_N"},
    {TT_BINARY, "ADD|SUB|MUL|DIV|FLOOR_*|POW|M??IMUM|SQUARED_DIFFERENCE|*EQUAL|LESS|GREATER|"
                "LOGICAL_AND|LOGICAL_OR|SELECT*|Binary Elementwise*"},
    {TT_ELTWISE, "*RELU*|ELU|GELU|LOGISTIC|TANH|HARD_SWISH|ABS|NEG|SIGN|EXP|LOG|*SQRT|SQUARE|SIN|"
                 "COS|FLOOR|CEIL|ROUND|LOGICAL_NOT|Unary Elementwise*"},
    {TT_REDUCTION, "SUM|MEAN|REDUCE_*|ARG_M??|CUMSUM|TOPK_V2|Sum*|Mean*|Reduce*"},
    {TT_CONCAT, "CONCATENATION|PACK"},
    {TT_RESAMPLING, "RESIZE_*|Resize*"},
    {TT_SHUFFLE, "DEPTH_TO_SPACE|SPACE_TO_DEPTH|Depth To Space*|Space To Depth*"},
    {TT_REORDER, "TRANSPOSE|CAST|*QUANTIZE|*SLICE|SPLIT*|UNPACK|TILE|*PAD|PADV2|BROADCAST_TO|"
                 "Transpose*|Convert*|Copy*|Slice*|Constant Pad*|Pack*"},
    {TT_VIEW, "RESHAPE|SQUEEZE|EXPAND_DIMS"},
};

uint64_t litert_components(const char *type)
{
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        g_auto(GStrv) patterns = g_strsplit(families[i].patterns, "|", -1);
        for (char **pattern = patterns; *pattern; pattern++)
            if (g_pattern_match_simple(*pattern, type))
                return families[i].components;
    }
    return TT_OTHER;
}

bool litert_admits_operators(const struct tt_filter *filter)
{
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        if (filter_admits(filter, TT_KIND_EXEC, families[i].components))
            return true;
    return filter_admits(filter, TT_KIND_EXEC, TT_OTHER);
}
