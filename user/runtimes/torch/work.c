#include "runtimes/torch/work.h"

#include "runtimes/torch/tensors.h"

#include <string.h>

/* Counts are doubles so that forged shapes cannot overflow them. Real ones stay exact. */
struct operands {
    const struct tensor *in; /* from the rule's first */
    const struct tensor *out;
    unsigned out_count;
    bool transposed;
};

struct work_rule {
    double (*multiplications)(const struct operands *operands);
    unsigned first, count; /* of the inputs that it looks at */
    int least_rank;        /* of those */
    const char *const *names;
};

static double elements(const struct tensor *tensor)
{
    double count = 1;

    for (int i = 0; i < tensor->rank; i++)
        count *= (double)tensor->shape[i];
    return count;
}

static double from_end(const struct tensor *tensor, int place)
{
    return (double)tensor->shape[tensor->rank - place];
}

static double product(const struct operands *operands)
{
    return elements(operands->out) * from_end(operands->in, 1);
}

/* Each element of `side` meets one slice of the weight. */
static double sliding(const struct tensor *side, const struct tensor *weight)
{
    return elements(side) * (elements(weight) / (double)weight->shape[0]);
}

static double deconvolution(const struct operands *operands)
{
    return sliding(&operands->in[0], &operands->in[1]);
}

static double convolution(const struct operands *operands)
{
    return operands->transposed ? deconvolution(operands)
                                : sliding(operands->out, &operands->in[1]);
}

/* (gradient, input, weight). The gradients of the input and of the weight each cost a pass. */
static double convolution_backward(const struct operands *operands)
{
    unsigned passes = 0;

    for (unsigned i = 0; i < operands->out_count; i++)
        passes += operands->out[i].rank > 1;
    return passes * sliding(&operands->in[operands->transposed], &operands->in[2]);
}

/* (query, key, value): passes over the scores with the depth of the keys and of the values. */
static double attending(const struct tensor *in, int key_passes, int value_passes)
{
    const double scores = elements(&in[0]) / from_end(&in[0], 1) * from_end(&in[1], 2);

    return scores * (key_passes * from_end(&in[1], 1) + value_passes * from_end(&in[2], 1));
}

static double attention(const struct operands *operands)
{
    return attending(operands->in, 1, 1);
}

static double attention_backward(const struct operands *operands)
{
    return attending(operands->in, 3, 2);
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define FUSED_ATTENTIONS(suffix) \
    "_scaled_dot_product_flash_attention" suffix, \
        "_scaled_dot_product_flash_attention_for_cpu" suffix, \
        "_scaled_dot_product_efficient_attention" suffix, \
        "_scaled_dot_product_cudnn_attention" suffix

static const struct work_rule rules[] = {
    {product, 0, 2, 1,
     NAMES("mm", "bmm", "matmul", "linalg_matmul", "linear", "mkldnn_linear", "mv", "dot",
           "_int_mm", "_scaled_mm")},
    {product, 1, 2, 1,
     NAMES("addmm", "addmm_", "baddbmm", "baddbmm_", "addmv", "addmv_", "_addmm_activation")},
    {convolution, 0, 2, 2,
     NAMES("conv1d", "conv2d", "conv3d", "convolution", "_convolution", "_convolution_mode",
           "mkldnn_convolution", "cudnn_convolution", "miopen_convolution", "thnn_conv2d",
           "_slow_conv2d_forward", "slow_conv3d", "slow_conv3d_forward", "slow_conv_dilated2d",
           "slow_conv_dilated3d", "_nnpack_spatial_convolution", "_conv_depthwise2d")},
    {deconvolution, 0, 2, 2,
     NAMES("conv_transpose1d", "conv_transpose2d", "conv_transpose3d", "slow_conv_transpose2d",
           "slow_conv_transpose3d", "cudnn_convolution_transpose")},
    {convolution_backward, 0, 3, 2, NAMES("convolution_backward", "_slow_conv2d_backward")},
    {attention, 0, 3, 2,
     NAMES("scaled_dot_product_attention", "_scaled_dot_product_attention",
           "_scaled_dot_product_attention_math", FUSED_ATTENTIONS(""))},
    {attention_backward, 1, 3, 2, NAMES(FUSED_ATTENTIONS("_backward"))},
};

const struct work_rule *work_rule_for(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        if (g_strv_contains(rules[i].names, name + strlen("aten::")))
            return &rules[i];
    return NULL;
}

static void add_count(struct event *event, const char *key, double count)
{
    if (count > 0 && count < (double)INT64_MAX)
        event_add_int(event, key, (int64_t)count);
}

void work_add(const struct work_rule *rule, bool has_out, struct event *event)
{
    const struct tensor *tensors = event->tensors;
    unsigned inputs = 0;
    double bytes = 0;

    for (unsigned i = 0; i < event->tensor_count; i++) {
        const bool is_operand = i >= rule->first && i < rule->first + rule->count;
        if (tensors[i].rank < (is_operand ? rule->least_rank : 0))
            return;
        inputs += tensors[i].role == TENSOR_IN;
        if (!has_out || tensors[i].role == TENSOR_IN)
            bytes += elements(&tensors[i]) * torch_dtype_size(tensors[i].dtype);
    }
    if (inputs < rule->first + rule->count || inputs == event->tensor_count ||
        event_attribute(event, "layout"))
        return;
    const struct operands operands = {tensors + rule->first, tensors + inputs,
                                      event->tensor_count - inputs,
                                      event_int(event, "transposed", 0)};
    add_count(event, "flops", 2 * rule->multiplications(&operands));
    add_count(event, "bytes", bytes);
}
