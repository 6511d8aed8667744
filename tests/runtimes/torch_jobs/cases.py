"""One call for each way that tensors reach and leave an operation.

A case is (name, function, *arguments). Its inputs are the tensors among the arguments, in order,
and its outputs those in the result.
"""

import torch
from torch.nn import functional

aten = torch.ops.aten


def t(*shape, **options):
    return torch.rand(shape).to(**options) if options else torch.rand(shape)


def into(function, *arguments, **options):
    """A call of an out variant, whose last tensor receives the result."""
    return lambda *tensors: function(*tensors[:-1], *arguments, out=tensors[-1], **options)


def add_to_each(tensors, others):
    torch._foreach_add_(tensors, others)
    return tensors


def unboxed():
    index = torch.tensor([2, 0, 1, 1, 0])
    for rank in range(13):
        yield "neg", torch.neg, t(*[2, 1, 3][: rank % 3], *[2, 1, 1] * (rank // 3))
    yield "clone", torch.clone, t(2, 3, 4, 5).permute(0, 3, 1, 2)
    yield "permute", torch.permute, t(2, 3, 1, 2, 3, 2, 1, 4), (7, 1, 2, 3, 4, 5, 6, 0)
    yield "expand", torch.Tensor.expand, t(3, 1), (2, 3, 4)
    yield "mul", torch.mul, t(0, 3), t(3)
    for dtype in {getattr(torch, name, torch.float32) for name in DTYPES}:
        yield "to", torch.Tensor.to, t(2, 3), dtype
    yield "add", torch.add, t(2, 3, device="meta"), t(3, device="meta")

    yield "linear", functional.linear, t(2, 3), t(4, 3), t(4)
    yield "linear", functional.linear, t(2, 3), t(4, 3), None
    yield "layer_norm", torch.layer_norm, t(2, 3), [3], None, t(3)
    yield (
        "native_batch_norm",
        torch.native_batch_norm,
        t(2, 3),
        t(3),
        None,
        None,
        None,
        True,
        0.1,
        1.0,
    )

    yield "stack", torch.stack, [t(2, 3), t(3, 2).T]
    yield "cat", torch.cat, [t(1, 3), t(2, 3), t(4, 3)]
    yield "index", lambda x, i: x[:, :][i], t(3, 4), index
    yield "index_put_", torch.index_put_, t(3, 4), [index], t(5, 4)
    yield "split_with_sizes", torch.split_with_sizes, t(6, 2), [1, 2, 3]
    yield "_foreach_add_", add_to_each, [t(2), t(3, 4)], [t(2), t(4)]

    yield "topk", torch.topk, t(2, 5), 3
    yield "linalg_svd", torch.linalg.svd, t(2, 5)
    yield "histogramdd", torch.histogramdd, t(7, 2), [3, 4]
    yield (
        "_batch_norm_impl_index",
        torch._batch_norm_impl_index,
        t(2, 3),
        *[None] * 4,
        True,
        0.1,
        1.0,
        False,
    )
    yield "equal", torch.equal, t(2), t(3)
    yield "item", torch.Tensor.item, t(1, 1)

    yield "add_", torch.Tensor.add_, t(2, 3), t(3)
    yield "resize_", torch.Tensor.resize_, t(2), (4, 5)
    yield "mm", into(torch.mm), t(2, 3), t(3, 4), t(0)
    yield "cat", into(torch.cat), [t(1, 3), t(2, 3)], t(0)
    yield "sort", lambda x, out: torch.sort(x, out=out), t(2, 3), (t(0), t(0, dtype=torch.int64))

    # Arguments of other types push these tensors to later registers and to the stack.
    yield "argmax", into(torch.argmax, 1), t(2, 3), t(0, dtype=torch.int64)
    yield "mean", into(torch.mean, [0], True), t(2, 3), t(0)
    yield "div", into(torch.div, rounding_mode="floor"), t(2, 3), t(3), t(0)
    yield "gelu", into(torch._C._nn.gelu), t(2, 3), t(0)
    yield "nan_to_num", into(torch.nan_to_num, 1.0), t(2, 3), t(0)
    yield "quantile", into(torch.quantile, 0.5, 1), t(2, 3), t(0)
    yield "histogram", lambda x, w: torch.histogram(x, 4, range=(0, 1), weight=w), t(6), t(6)
    yield "multinomial", into(torch.multinomial, 2), t(2, 3), t(0, dtype=torch.int64)
    yield "avg_pool2d", into(torch._C._nn.avg_pool2d, 2), t(1, 4, 6), t(0)
    yield "upsample_nearest2d", into(torch._C._nn.upsample_nearest2d, [4, 6]), t(1, 1, 2, 3), t(0)
    yield "fft_fft", into(torch.fft.fft, 4), t(2, 3), t(0, dtype=torch.complex64)
    yield "fft_fftn", into(torch.fft.fftn), t(2, 3), t(0, dtype=torch.complex64)

    # Linkers store the schemas of these as the tails of others.
    yield "addmm", torch.addmm, t(4), t(2, 3), t(3, 4)
    yield "tanh", torch.tanh, t(2, 3)
    yield "dropout", torch.dropout, t(2, 3), 0.5, True
    yield "exp2", into(torch.exp2), t(2, 3), t(0)


def boxed():
    yield "add", aten.add.Tensor, t(2, 3), t(3)
    yield "relu", aten.relu.default, t(2, 3).T
    yield "cat", aten.cat.default, [t(1, 3), t(2, 3)]
    yield "index", aten.index.Tensor, t(3, 4), [None, torch.tensor([2, 0])]
    yield "split_with_sizes", aten.split_with_sizes.default, t(6, 2), [1, 2, 3]
    yield "native_layer_norm", aten.native_layer_norm.default, t(2, 3), [3], None, t(3), 1.0
    yield "to", aten.to.dtype, t(2, 3), torch.float64


DTYPES = {
    "float64": "f64",
    "float32": "f32",
    "float16": "f16",
    "bfloat16": "bf16",
    "float8_e5m2": "f8_e5m2",
    "float8_e4m3fn": "f8_e4m3",
    "complex64": "c64",
    "complex128": "c128",
    "bool": "bool",
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
}


def describe(value, role):
    """The tensors in a value, as JSON output should have them."""
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in describe(item, role)]
    if not isinstance(value, torch.Tensor):
        return []
    dtype = DTYPES[str(value.dtype).removeprefix("torch.")]
    tensor = {"role": role, "dtype": dtype, "shape": list(value.shape), "device": str(value.device)}
    return [tensor if value.is_contiguous() else {**tensor, "strides": list(value.stride())}]


def run(cases):
    """Each case's event. It is the last outermost one before the next aten::eye."""
    for name, function, *arguments in cases:
        inputs = describe(arguments, "in")
        outputs = describe(function(*arguments), "out")
        torch.eye(1)
        yield {"name": f"aten::{name}", "tensors": inputs + outputs}
