#include "runtimes/onnxruntime/flops.h"

/* Up to here a double counts exactly. */
#define MAX_AMOUNT 0x1p53

/* Weights that were packed when the model was loaded are no inputs any more, so products are
 * measured by their first input and their output alone. */
enum rule {
    ROWS_AS_GIVEN,   /* the first input's last dimension is summed over */
    ROWS_OR_COLUMNS, /* it may be transposed */
    CONVOLUTION,
    TRANSPOSED_CONVOLUTION,
};

static const struct {
    const char *type;
    enum rule rule;
} rules[] = {
    {"MatMul", ROWS_AS_GIVEN},
    {"MatMulInteger", ROWS_AS_GIVEN},
    {"MatMulIntegerToFloat", ROWS_AS_GIVEN},
    {"DynamicQuantizeMatMul", ROWS_AS_GIVEN},
    {"QLinearMatMul", ROWS_AS_GIVEN},
    {"MatMulNBits", ROWS_AS_GIVEN},
    {"MatMulBnb4", ROWS_AS_GIVEN},
    {"FusedMatMul", ROWS_OR_COLUMNS},
    {"Gemm", ROWS_OR_COLUMNS},
    {"FusedGemm", ROWS_OR_COLUMNS},
    {"QGemm", ROWS_OR_COLUMNS},
    {"Conv", CONVOLUTION},
    {"FusedConv", CONVOLUTION},
    {"ConvInteger", CONVOLUTION},
    {"ConvTranspose", TRANSPOSED_CONVOLUTION},
};

/* The product of its dimensions from this one on. */
static double elements_from(const struct tensor *tensor, int first)
{
    double count = 1;

    for (int i = first; i < tensor->rank; i++)
        count *= (double)tensor->shape[i];
    return count;
}

/* Of the input's last two dimensions, the one that is not the output's rows. */
static double summed_length(const struct tensor *input, const struct tensor *output)
{
    if (input->rank < 2 || output->rank < 2)
        return 0;
    const int64_t *last_two = input->shape + input->rank - 2,
                  rows = output->shape[output->rank - 2];

    return (double)(last_two[0] == rows ? last_two[1] : last_two[1] == rows ? last_two[0] : 0);
}

/* If the weights are absent, a bias or a zero point is next, and has a lower rank. If a tensor to
 * add to the output is next, it has the output's shape. */
static bool has_weights(const struct tensor *input, const struct tensor *output)
{
    const struct tensor *next = input + 1;

    return next < output && next->rank == input->rank && next->rank > 2 &&
           memcmp(next->shape, output->shape, next->rank * sizeof *next->shape) != 0;
}

static double products(enum rule rule, const struct tensor *input, const struct tensor *output)
{
    if (rule == ROWS_AS_GIVEN)
        return elements_from(output, 0) * (double)input->shape[input->rank - 1];
    if (rule == ROWS_OR_COLUMNS)
        return elements_from(output, 0) * summed_length(input, output);
    if (!has_weights(input, output))
        return 0;
    return elements_from(rule == CONVOLUTION ? output : input, 0) * elements_from(input + 1, 1);
}

void ort_add_flops(struct event *node)
{
    if (!(node->components & (TT_MATMUL | TT_CONVOLUTION | TT_DECONVOLUTION)) ||
        node->tensor_count < 2)
        return;
    const struct tensor *input = node->tensors, *output = input + node->tensor_count - 1;

    if (input->role != TENSOR_IN || input->rank < 1 || output->role != TENSOR_OUT ||
        output->rank < 0)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        const double flops =
            g_str_equal(rules[i].type, node->name) ? 2 * products(rules[i].rule, input, output) : 0;
        if (flops > 0 && flops <= MAX_AMOUNT)
            event_add_int(node, FLOPS_KEY, (int64_t)flops);
    }
}
