#include "runtimes/onnxruntime/operators.h"

static const struct type_family families[] = {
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
    {0},
};

struct type_table ort_operators = {families, .once = G_ONCE_INIT};
