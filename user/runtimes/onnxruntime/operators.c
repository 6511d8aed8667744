#include "runtimes/onnxruntime/operators.h"

#include <glib.h>
#include <string.h>

static const struct {
    uint64_t components;
    const char *types;
} families[] = {
    {TT_MATMUL, "MatMul FusedMatMul TransposeMatMul MatMulInteger MatMulInteger16 QLinearMatMul "
                "MatMulIntegerToFloat DynamicQuantizeMatMul MatMulNBits MatMulBnb4 MatMulFpQ4 "
                "Einsum MoE QMoE"},
    {TT_MATMUL | TT_INNER_PRODUCT, "Gemm FusedGemm QGemm"},
    {TT_ATTENTION, "Attention QAttention MultiHeadAttention GroupQueryAttention SparseAttention "
                   "DecoderMaskedMultiHeadAttention DecoderMaskedSelfAttention PackedAttention "
                   "PackedMultiHeadAttention PagedAttention"},
    {TT_CONVOLUTION, "Conv FusedConv NhwcConv NhwcFusedConv ConvInteger QLinearConv DeformConv"},
    {TT_DECONVOLUTION, "ConvTranspose ConvTransposeWithDynamicPads"},
    {TT_POOLING, "MaxPool AveragePool LpPool GlobalMaxPool GlobalAveragePool GlobalLpPool "
                 "NhwcMaxPool QLinearAveragePool QLinearGlobalAveragePool MaxRoiPool RoiAlign"},
    {TT_SOFTMAX, "Softmax LogSoftmax Hardmax QLinearSoftmax BiasSoftmax"},
    {TT_LAYER_NORMALIZATION, "LayerNormalization SkipLayerNormalization RMSNormalization "
                             "SimplifiedLayerNormalization SkipSimplifiedLayerNormalization"},
    {TT_BATCH_NORMALIZATION, "BatchNormalization InstanceNormalization"},
    {TT_GROUP_NORMALIZATION, "GroupNormalization GroupNorm SkipGroupNorm"},
    {TT_LRN, "LRN"},
    {TT_PRELU, "PRelu"},
    {TT_EMBEDDING, "Gather GatherBlockQuantized EmbedLayerNormalization QEmbedLayerNormalization "
                   "RotaryEmbedding"},
    {TT_RNN, "RNN GRU LSTM DynamicQuantizeLSTM"},
    {TT_BINARY, "Add Sub Mul Div Mod Pow Min Max Mean And Or Xor Equal Less LessOrEqual Greater "
                "GreaterOrEqual Where BitShift BitwiseAnd BitwiseOr BitwiseXor QLinearAdd "
                "QLinearMul"},
    {TT_SUM, "Sum"},
    {TT_ELTWISE, "Relu LeakyRelu ThresholdedRelu Gelu FastGelu BiasGelu QuickGelu Elu Selu Celu "
                 "Mish Swish Sigmoid HardSigmoid HardSwish Softplus Softsign Tanh Clip Abs Neg "
                 "Sign Exp Log Sqrt Reciprocal Sin Cos Tan Erf Floor Ceil Round Not IsNaN IsInf "
                 "Dropout QLinearSigmoid QLinearLeakyRelu"},
    {TT_REDUCTION, "ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 "
                   "ReduceLogSum ReduceLogSumExp ReduceSumSquare ArgMax ArgMin CumSum TopK"},
    {TT_CONCAT, "Concat ConcatFromSequence QLinearConcat"},
    {TT_RESAMPLING, "Resize Upsample GridSample"},
    {TT_SHUFFLE, "DepthToSpace SpaceToDepth"},
    {TT_REORDER, "Transpose Cast ReorderInput ReorderOutput Slice Split Expand Tile Pad "
                 "QuantizeLinear DequantizeLinear DynamicQuantizeLinear MemcpyFromHost "
                 "MemcpyToHost"},
    {TT_VIEW, "Reshape Squeeze Unsqueeze Flatten Identity"},
};

static union ort_type padded(const char *text)
{
    union ort_type type = {0};

    memcpy(type.text, text, strnlen(text, sizeof type.text));
    return type;
}

static void add_type(struct ort_families *table, const char *text, uint64_t components)
{
    const union ort_type type = padded(text);
    const uint64_t hash = ort_type_hash(&type);
    struct ort_family *first = &table->slots[hash % ORT_FAMILY_SLOTS], *slot = first;

    while (slot->components)
        slot++;
    g_assert(slot - first < ORT_FAMILY_TRIES);
    *slot = (struct ort_family){hash, components};
}

static void *fill_table(void *table)
{
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        g_auto(GStrv) types = g_strsplit(families[i].types, " ", -1);
        for (char **type = types; *type; type++)
            add_type(table, *type, families[i].components);
    }
    return table;
}

const struct ort_families *operator_families(void)
{
    static struct ort_families table;
    static GOnce once = G_ONCE_INIT;

    return g_once(&once, fill_table, &table);
}

uint64_t operator_components(const char *type)
{
    const union ort_type key = padded(type);

    return ort_components(operator_families(), &key);
}

bool operators_any_admitted(const struct tt_filter *filter)
{
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        if (filter_admits(filter, TT_KIND_EXEC, families[i].components))
            return true;
    return filter_admits(filter, TT_KIND_EXEC, TT_OTHER);
}
