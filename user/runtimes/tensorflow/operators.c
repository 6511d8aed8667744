#include "runtimes/tensorflow/operators.h"

/* Up to here a double counts exactly. */
#define MAX_AMOUNT 0x1p53

static const struct type_family families[] = {
    {TT_MATMUL, "MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3 FusedBatchMatMulV2 Einsum "
                "SparseTensorDenseMatMul"},
    {TT_MATMUL | TT_INNER_PRODUCT, "FusedMatMul"},
    {TT_CONVOLUTION,
     "Conv Conv2D Conv3D FusedConv2D FusedConv3D Conv2DWithBias PadWithConv2D PadWithFusedConv2D "
     "Conv2DBackpropInput Conv3DBackpropInputV2 Conv2DBackpropFilter Conv3DBackpropFilterV2 "
     "Conv2DBackpropFilterWithBias DepthwiseConv2dNative FusedDepthwiseConv2dNative "
     "DepthwiseConv2dNativeBackpropInput DepthwiseConv2dNativeBackpropFilter"},
    {TT_POOLING, "MaxPool MaxPoolV2 MaxPool3D AvgPool AvgPool3D MaxPoolGrad MaxPool3DGrad "
                 "AvgPoolGrad AvgPool3DGrad"},
    {TT_SOFTMAX, "Softmax LogSoftmax SoftmaxCrossEntropyWithLogits "
                 "SparseSoftmaxCrossEntropyWithLogits"},
    {TT_BATCH_NORMALIZATION, "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 FusedBatchNormEx "
                             "FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3 "
                             "FusedInstanceNorm"},
    {TT_LAYER_NORMALIZATION, "LayerNorm"},
    {TT_LRN, "LRN LRNGrad"},
    {TT_EMBEDDING, "Gather GatherV2 ResourceGather"},
    {TT_RNN, "BlockLSTM BlockLSTMV2 LSTMBlockCell GRUBlockCell"},
    {TT_BINARY, "Add AddV2 BiasAdd Sub Mul MulNoNan Div RealDiv DivNoNan FloorDiv FloorMod Pow "
                "Maximum Minimum SquaredDifference Equal NotEqual Less LessEqual Greater "
                "GreaterEqual LogicalAnd LogicalOr Select SelectV2 AssignAddVariableOp "
                "AssignSubVariableOp"},
    {TT_SUM, "AddN"},
    {TT_ELTWISE, "Relu Relu6 LeakyRelu Elu Selu Swish FusedMish Sigmoid Tanh Softplus Softsign "
                 "ReluGrad Relu6Grad LeakyReluGrad EluGrad SeluGrad SigmoidGrad TanhGrad SqrtGrad "
                 "RsqrtGrad Abs Neg Sign Exp Expm1 Log Log1p Sqrt Rsqrt Square Reciprocal Sin Cos "
                 "Erf Erfc Floor Ceil Round ClipByValue IsNan IsInf IsFinite LogicalNot"},
    {TT_REDUCTION, "Sum Mean Max Min Prod All Any ArgMax ArgMin Cumsum TopKV2 BiasAddGrad "
                   "UnsortedSegmentSum"},
    {TT_CONCAT, "Concat ConcatV2 Pack"},
    {TT_RESAMPLING, "ResizeBilinear ResizeBicubic ResizeNearestNeighbor ResizeArea"},
    {TT_SHUFFLE, "DepthToSpace SpaceToDepth"},
    {TT_REORDER, "Transpose ConjugateTranspose Cast Slice StridedSlice Split SplitV Unpack Tile "
                 "BroadcastTo Pad PadV2 QuantizeV2 Dequantize"},
    {TT_MEMORY, "Fill ZerosLike OnesLike Empty EagerConst VarHandleOp AssignVariableOp"},
    {TT_VIEW, "Reshape Squeeze ExpandDims Identity IdentityN StopGradient Bitcast ReadVariableOp"},
    {0},
};

/* The graph's optimizer puts in private operations, and oneDNN's. */
struct type_table tf_operators = {families, (const char *[]){"_", "_Mkl", "_MklNative", NULL},
                                  .once = G_ONCE_INIT};

/* Of its first dimensions, without the last `spared`. */
static double elements(const struct tensor *tensor, int spared)
{
    double count = 1;

    for (int i = 0; i < tensor->rank - spared; i++)
        count *= (double)tensor->shape[i];
    return count;
}

/* The left operand's matrices have the output's rows and the summed length, in either order. */
static double product(const struct tensor *left, const struct tensor *output)
{
    if (left->rank < 2 || output->rank < 2)
        return 0;
    const int64_t *matrix = left->shape + left->rank - 2;

    return elements(output, 0) *
           (double)(matrix[0] == output->shape[output->rank - 2] ? matrix[1] : matrix[0]);
}

/* Each element of the forward pass's output takes one slice of the filter, whose last dimension is
 * the output's channels. In a depthwise filter the last two are. A backward kernel has the gradient
 * of that output as its third input. */
static double convolution(const struct event *kernel, const struct tensor *output)
{
    const struct tensor *inputs = kernel->tensors;
    const bool is_backward = strstr(kernel->name, "Backprop");

    if (output - inputs < 2 + is_backward)
        return 0;
    const struct tensor *result = is_backward ? &inputs[2] : output;
    const struct tensor *filter = strstr(kernel->name, "BackpropFilter") ? output : &inputs[1];

    if (result->rank < 3 || filter->rank < 3)
        return 0;
    return elements(result, 0) * elements(filter, strstr(kernel->name, "Depthwise") ? 2 : 1);
}

void tf_add_flops(struct event *kernel)
{
    const struct tensor *output = kernel->tensors, *end = output + kernel->tensor_count;
    double products = 0;

    while (output < end && output->role != TENSOR_OUT)
        output++;
    if (output == end || output == kernel->tensors)
        return;
    if (kernel->components & TT_CONVOLUTION)
        products = convolution(kernel, output);
    else if (kernel->components & TT_MATMUL && !strstr(kernel->name, "Einsum") &&
             !strstr(kernel->name, "Sparse"))
        products = product(kernel->tensors, output);
    if (products > 0 && 2 * products <= MAX_AMOUNT)
        event_add_int(kernel, FLOPS_KEY, (int64_t)(2 * products));
}
