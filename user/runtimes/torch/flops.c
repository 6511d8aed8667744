#include "runtimes/torch/flops.h"

#include "runtimes/torch/tensors.h"

#include <string.h>

/* Counts are doubles so that forged shapes cannot overflow them. Real ones stay exact. */
struct operands {
    const struct tensor *in; /* starting at the rule's `first` */
    const struct tensor *out;
    unsigned in_count, out_count;
    bool transposed;
};

struct flops_rule {
    double (*multiplications)(const struct operands *operands);
    unsigned first, count;    /* of the inputs that it looks at */
    int least_rank;           /* of those */
    const char *const *names; /* of ATen, unless they have a namespace */
    bool packed;              /* its weights are in no tensor, so its bytes are unknown */
};

static double elements(const struct tensor *tensor)
{
    double count = 1;

    for (int i = 0; i < tensor->rank; i++)
        count *= (double)tensor->shape[i];
    return count;
}

/* 1 for a dimension that it lacks, as in broadcasting. */
static double from_end(const struct tensor *tensor, int place)
{
    return place > tensor->rank ? 1 : (double)tensor->shape[tensor->rank - place];
}

/* The vectors along its last dimension: the tokens of a sequence. */
static double rows(const struct tensor *tensor)
{
    return elements(tensor) / from_end(tensor, 1);
}

static double product(const struct operands *operands)
{
    return elements(operands->out) * from_end(operands->in, 1);
}

static double summed_products(const struct operands *operands)
{
    return elements(operands->in) * from_end(operands->out, 1);
}

/* A convolution's multiplications: each element of `side`, its input or output, is multiplied with
 * one slice of the weight. */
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

/* How many matrices these tensors hold once they are broadcast. Keys with fewer heads than the
 * queries count as repeated. */
static double matrices(const struct tensor *tensors, unsigned count)
{
    double all = 1;

    for (int place = 3; place <= TT_MAX_RANK; place++) {
        double size = 1;
        for (unsigned i = 0; i < count; i++)
            size = size == 1 ? from_end(&tensors[i], place) : size;
        all *= size;
    }
    return all;
}

/* For (query, key, value). A pass is one matrix product that involves the scores, and has the depth
 * of the keys or of the values. */
static double attending(const struct tensor *in, int key_passes, int value_passes)
{
    return from_end(&in[0], 2) * from_end(&in[1], 2) *
           (key_passes * matrices(in, 2) * from_end(&in[1], 1) +
            value_passes * matrices(in, 3) * from_end(&in[2], 1));
}

static double attention(const struct operands *operands)
{
    return attending(operands->in, 1, 1);
}

static double attention_backward(const struct operands *operands)
{
    return attending(operands->in, 3, 2);
}

/* Attention of a sequence to itself, plus projections that have `weights` elements in all. */
static double self_attention(const struct tensor *sequence, double weights)
{
    return rows(sequence) * weights + 2 * elements(sequence) * from_end(sequence, 2);
}

/* (query, key, value, then a weight and a bias for each of two projections) */
static double multi_head_attention(const struct operands *operands)
{
    const struct tensor *in = operands->in;

    return self_attention(in, elements(&in[3]) + elements(&in[5]));
}

/* (input, then a weight and a bias for each of two projections, two norms and two linear layers) */
static double encoder_layer(const struct operands *operands)
{
    const struct tensor *in = operands->in;

    return self_attention(in, elements(&in[1]) + elements(&in[3]) + elements(&in[9]) +
                                  elements(&in[11]));
}

/* Each token is multiplied with every weight. Weights are the inputs of rank 2: states have rank 3
 * and biases rank 1. */
static double recurrent(const struct operands *operands)
{
    double weights = 0;

    for (unsigned i = 1; i < operands->in_count; i++)
        weights += operands->in[i].rank == 2 ? elements(&operands->in[i]) : 0;
    return rows(operands->in) * weights;
}

/* (input, the input's weight, the state's weight) */
static double recurrent_layer(const struct operands *operands)
{
    return rows(operands->in) * (elements(&operands->in[1]) + elements(&operands->in[2]));
}

static double recurrent_layer_backward(const struct operands *operands)
{
    return 2 * recurrent_layer(operands);
}

/* The weights' sizes follow from the last input, a state of layers * directions x batch x hidden,
 * and from the output, whose width is directions * hidden. */
static double packed_recurrent(const struct operands *operands, int gates)
{
    const struct tensor *state = &operands->in[operands->in_count - 1];
    const double hidden = from_end(state, 1), width = from_end(operands->out, 1);
    const double layers = from_end(state, 3) * hidden / width;

    return rows(operands->in) * gates * width *
           (from_end(operands->in, 1) + (layers - 1) * width + layers * hidden);
}

static double packed_lstm(const struct operands *operands)
{
    return packed_recurrent(operands, 4);
}

static double packed_gru(const struct operands *operands)
{
    return packed_recurrent(operands, 3);
}

#define NAMES(...) .names = ((const char *const[]){__VA_ARGS__, NULL})
#define FUSED_ATTENTIONS(suffix) \
    "_scaled_dot_product_flash_attention" suffix, \
        "_scaled_dot_product_flash_attention_for_cpu" suffix, \
        "_scaled_dot_product_efficient_attention" suffix, \
        "_scaled_dot_product_cudnn_attention" suffix

static const struct flops_rule rules[] = {
    {product, 0, 2, 1,
     NAMES("mm", "bmm", "matmul", "linalg_matmul", "linear", "mkldnn_linear", "mv", "dot", "vdot",
           "_int_mm", "_scaled_mm", "_weight_int8pack_mm", "_weight_int4pack_mm",
           "_weight_int4pack_mm_for_cpu", "quantized::matmul")},
    {product, 0, 1, 1,
     NAMES("quantized::linear", "quantized::linear_relu", "quantized::linear_leaky_relu",
           "quantized::linear_tanh", "quantized::linear_dynamic", "quantized::linear_relu_dynamic",
           "quantized::linear_dynamic_fp16", "quantized::linear_relu_dynamic_fp16"),
     .packed = true},
    {summed_products, 1, 2, 3, NAMES("addbmm", "addbmm_")},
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
    {multi_head_attention, 0, 7, 1, NAMES("_native_multi_head_attention")},
    {encoder_layer, 0, 13, 1, NAMES("_transformer_encoder_layer_fwd")},
    {recurrent, 0, 2, 1, NAMES("lstm", "gru", "rnn_tanh", "rnn_relu")},
    {recurrent_layer, 0, 3, 2, NAMES("mkldnn_rnn_layer")},
    {recurrent_layer_backward, 0, 3, 2, NAMES("mkldnn_rnn_layer_backward")},
    {packed_lstm, 0, 2, 1, NAMES("quantized_lstm"), .packed = true},
    {packed_gru, 0, 2, 1, NAMES("quantized_gru"), .packed = true},
};

const struct flops_rule *flops_rule_for(const char *name)
{
    if (g_str_has_prefix(name, "aten::"))
        name += strlen("aten::");
    else if (!strstr(name, "::"))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        if (g_strv_contains(rules[i].names, name))
            return &rules[i];
    return NULL;
}

static void add_count(struct event *event, const char *key, double count)
{
    if (count > 0 && count < (double)INT64_MAX)
        event_add_int(event, key, (int64_t)count);
}

void flops_add(const struct flops_rule *rule, bool has_out, struct event *event)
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
    if (inputs < rule->first + rule->count || inputs == event->tensor_count || event->cut ||
        event_attribute(event, "layout"))
        return;
    const struct operands operands = {tensors + rule->first, tensors + inputs, inputs - rule->first,
                                      event->tensor_count - inputs,
                                      event_int(event, "transposed", 0)};
    add_count(event, FLOPS_KEY, 2 * rule->multiplications(&operands));
    if (!rule->packed)
        add_count(event, BYTES_KEY, bytes);
}
