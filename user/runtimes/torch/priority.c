#include "runtimes/torch/priority.h"

#include "runtimes/torch/library.h"

#include <string.h>

/* As "name.overload", the most important first. A forward operation is listed with its backward
 * one. */
/* clang-format off */
static const char *const by_priority[] = {
    "linear", "matmul", "mm", "addmm", "bmm", "baddbmm", "einsum", "scaled_dot_product_attention",
    "conv1d", "conv2d", "conv3d", "convolution", "convolution_backward", "embedding",
    "embedding_dense_backward", "layer_norm", "native_layer_norm_backward", "rms_norm",
    "batch_norm", "native_batch_norm_backward", "group_norm", "softmax.int",
    "_softmax_backward_data", "cross_entropy_loss", "relu", "relu_", "threshold_backward", "gelu",
    "gelu_backward", "silu", "silu_backward", "add.Tensor", "add_.Tensor", "mul.Tensor",
    "div.Tensor", "sub.Tensor", "copy_", "cat", "max_pool2d", "max_pool2d_with_indices_backward",
    "adaptive_avg_pool2d", "_scaled_dot_product_flash_attention_backward",
    "_scaled_dot_product_efficient_attention_backward",
    "_scaled_dot_product_flash_attention_for_cpu_backward", "_native_multi_head_attention",
    "_transformer_encoder_layer_fwd", "lstm.input", "item", "sum", "sum.dim_IntList", "mean.dim",
    "dropout", "sigmoid", "tanh", "index.Tensor", "mul_.Tensor", "addcmul_", "addcdiv_",
    "lerp_.Scalar", "sqrt", "pow.Tensor_Scalar", "log_softmax.int", "native_group_norm_backward",
    "where.self", "topk", "sort", "gather", "index_select", "fill_.Scalar", "exp", "rsqrt"};
/* clang-format on */

unsigned torch_priority(const struct source *source, uint16_t function)
{
    const struct library *library = source->state;

    if (function < TORCH_OPERATIONS)
        return 0;
    const struct operation *operation =
        operation_at(library->operations, function - TORCH_OPERATIONS);
    g_autofree char *name = g_strjoin(".", operation->name + strlen("aten::"),
                                      *operation->overload ? operation->overload : NULL, NULL);
    unsigned place = 0;
    while (place < G_N_ELEMENTS(by_priority) && strcmp(by_priority[place], name) != 0)
        place++;
    return 1 + place;
}
