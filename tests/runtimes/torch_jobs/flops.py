"""Operations of seeded shapes, and their FLOPs by torch.utils.flop_counter.

Each case gives a function to trace and, where the counter does not know the fused operation that it
calls, an unfused equivalent to count."""

import random

import quantized
import torch
from torch import nn, rand
from torch.nn import functional


def sizes(count, least=1):
    return [random.randint(least, 9) for _ in range(count)]


def broadcasting(batch):
    return [random.choice([size, 1]) for size in batch][random.randint(0, len(batch) - 1) :]


def coin():
    return random.random() < 0.5


def product():
    batch, (m, k, n) = sizes(3), sizes(3, 2)
    a, b = rand(*broadcasting(batch), m, k), rand(*broadcasting(batch), k, n)
    return [lambda: (a @ b, functional.linear(a, rand(n, k), rand(n)))]


def summed_products():
    count, m, k, n = sizes(4, 2)
    a, b = rand(count, m, k), rand(count, k, n)
    return lambda: torch.addbmm(rand(n), a, b), lambda: a @ b


def convolution():
    rank, groups = random.randint(1, 3), random.randint(1, 3)
    layer = getattr(nn, f"Conv{random.choice(['', 'Transpose'])}{rank}d")
    inputs, outputs, batch = (groups * size for size in sizes(3))
    model = layer(inputs, outputs, random.randint(1, 3), random.randint(1, 2), groups=groups)
    x = rand(batch, inputs, *sizes(rank, 3), requires_grad=coin())
    # The counter ignores groups in the gradient of a weight.
    return [lambda: model(x).sum().backward() if groups == 1 else model(x)]


def attention():
    batch, (length, context, depth, width) = sizes(2), sizes(4, 2)
    query, key = rand(*broadcasting(batch), length, depth), rand(*batch, context, depth)
    value = rand(*broadcasting(batch), context, random.choice([depth, width]))
    return [lambda: functional.scaled_dot_product_attention(query, key, value)]


def grouped_attention():
    """Long enough for the thread pool to share out its products."""
    batch, heads, group, depth = sizes(4)
    query = rand(batch, heads * group, random.randint(40, 90), 8 * depth, requires_grad=True)
    key = rand(batch, heads, random.randint(40, 90), 8 * depth)
    attend = functional.scaled_dot_product_attention
    return [lambda: attend(query, key, key, enable_gqa=True).sum().backward()]


def fused(layer, *arguments):
    def unfused():
        torch.backends.mha.set_fastpath_enabled(False)
        layer(*arguments)
        torch.backends.mha.set_fastpath_enabled(True)

    layer.eval()
    return torch.no_grad()(lambda: layer(*arguments)), unfused


def encoder_layer():
    batch, length, heads, depth, hidden = sizes(5, 2)
    layer = nn.TransformerEncoderLayer(2 * heads * depth, 2 * heads, hidden, batch_first=True)
    mask = torch.ones(length, length).triu(1).bool() if coin() else None
    return fused(layer, rand(batch, length, 2 * heads * depth), mask)


def multi_head_attention():
    batch, length, heads, depth = sizes(4, 2)
    x = rand(batch, length, 2 * heads * depth)
    return fused(nn.MultiheadAttention(x.shape[-1], 2 * heads, batch_first=True), x, x, x)


def without_onednn(function):
    return torch.backends.mkldnn.flags(enabled=False)(function)


def recurrent_layer(kinds, **options):
    width, hidden, layers = *sizes(2, 2), random.randint(1, 3)
    layer = random.choice(kinds)(
        width, hidden, layers, batch_first=coin(), bidirectional=coin(), **options
    )
    return layer, rand(*sizes(2), width)


def recurrent():
    layer, x = recurrent_layer([nn.LSTM, nn.GRU, nn.RNN], bias=coin())
    if coin():
        x = nn.utils.rnn.pack_sequence([rand(length, layer.input_size) for length in (5, 3, 2)])
    return lambda: layer(x), without_onednn(lambda: layer(x))


def trained_lstm():
    layer, x = recurrent_layer([nn.LSTM], bias=coin())
    state = [each.detach().requires_grad_() for each in layer(x)[1]]

    def train():
        layer(x.requires_grad_(), state)[0].sum().backward()

    return train, without_onednn(train)


def quantized_linear():
    batch, rows, inputs, outputs = sizes(4, 2)
    layer, x = nn.Linear(inputs, outputs), rand(batch, rows, inputs)
    return random.choice([quantized.dynamic, quantized.static])(layer, x), lambda: layer(x)


def quantized_recurrent():
    layer, x = recurrent_layer([nn.LSTM, nn.GRU])
    return quantized.dynamic(layer, x), without_onednn(lambda: layer(x))


def quantized_weights():
    rows, inputs, outputs = sizes(3, 2)
    x, weight = rand(rows, 32 * inputs), rand(outputs, 32 * inputs)
    packed = x.bfloat16(), weight.to(torch.int8), rand(outputs).bfloat16()
    return lambda: torch._weight_int8pack_mm(*packed), lambda: x @ weight.T


KINDS = [product, summed_products, convolution, attention, grouped_attention, encoder_layer]
KINDS += [multi_head_attention, recurrent, trained_lstm]
KINDS += [quantized_linear, quantized_recurrent, quantized_weights]


def prepare(count):
    """The functions to trace, and for each its kind and FLOPs."""
    from torch.utils.flop_counter import FlopCounterMode

    random.seed(1)
    functions, expected = [], []
    for kind in KINDS * count:
        case = kind()
        case[0]()  # loads whatever library it needs
        with FlopCounterMode(display=False) as counter:
            case[-1]()
        functions.append(case[0])
        expected.append((kind.__name__, counter.get_total_flops()))
    return functions, expected


def run(functions):
    """An aten::eye follows each."""
    for function in functions:
        function()
        torch.eye(1)
