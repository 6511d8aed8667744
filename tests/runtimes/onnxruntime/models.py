"""Writes small ONNX models into a folder. Each has one input, x, and one output, y."""

import random
import struct
import sys
from itertools import count
from math import prod
from pathlib import Path

FLOAT, INT64, BOOL = 1, 7, 9
FORMATS = {FLOAT: "f", INT64: "q", BOOL: "?"}


def varint(number):
    number &= (1 << 64) - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, list):
        return b"".join(field(number, each) for each in value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*fields):
    """From pairs of a field's number in onnx.proto and its value."""
    return b"".join(field(*pair) for pair in fields)


def attribute(name, value):
    number, kind = {int: (3, 2), list: (8, 7), bytes: (6, 5)}[type(value)]  # bytes are a graph
    return message((1, name), (number, value), (20, kind))


def declared(name, dtype=FLOAT, shape=None):
    dimensions = [] if shape is None else message((1, [message((1, each)) for each in shape]))
    return message((1, name), (2, message((1, message((1, dtype), (2, dimensions))))))


class Graph:
    numbers = count()

    def __init__(self):
        self.nodes, self.constants = [], []

    def constant(self, values, shape, dtype=FLOAT):
        name = f"constant{next(self.numbers)}"
        data = struct.pack(f"<{len(values)}{FORMATS[dtype]}", *values)
        self.constants.append(message((1, list(shape)), (2, dtype), (8, name), (9, data)))
        return name

    def weights(self, *shape):
        return self.constant([random.uniform(-0.1, 0.1) for _ in range(prod(shape))], shape)

    def add(self, kind, name, *inputs, output=None, **attributes):
        output = output or f"value{next(self.numbers)}"
        settings = [attribute(*pair) for pair in attributes.items()]
        self.nodes.append(
            message((1, list(inputs)), (2, output), (3, name), (4, kind), (5, settings))
        )
        return output

    def whole(self, inputs, outputs):
        return message((1, self.nodes), (2, "g"), (5, self.constants), (11, inputs), (12, outputs))

    def model(self):
        graph = self.whole([declared("x")], [declared("y")])
        return message((1, 8), (7, graph), (8, message((2, 17))))


def convolutional():
    """A stem, two residual blocks and a classifier, for images of 3 channels and any size."""
    graph = Graph()

    def convolve(name, x, channels, size=3):
        weights, bias = graph.weights(32, channels, size, size), graph.weights(32)
        return graph.add("Conv", name, x, weights, bias, pads=[size // 2] * 4)

    x = graph.add("Relu", "stem.relu", convolve("stem", "x", 3, 5))
    x = graph.add("MaxPool", "pool", x, kernel_shape=[2, 2], strides=[2, 2])
    for block in "block0", "block1":
        inner = graph.add("Relu", f"{block}.relu", convolve(f"{block}.first", x, 32))
        x = graph.add("Add", f"{block}.add", x, convolve(f"{block}.second", inner, 32))
    x = graph.add("Flatten", "flatten", graph.add("GlobalAveragePool", "average", x))
    x = graph.add("Gemm", "classifier", x, graph.weights(10, 32), graph.weights(10), transB=1)
    graph.add("Softmax", "softmax", x, output="y")
    return graph.model()


def nested():
    """Twice in a Loop, an If takes the square roots of x, which neither has as an input."""
    graph, body, roots, negates = Graph(), Graph(), Graph(), Graph()
    yes = roots.whole([], [declared(roots.add("Sqrt", "root", "x"))])
    no = negates.whole([], [declared(negates.add("Neg", "negate", "x"))])
    chosen = body.add("If", "choose", "going", then_branch=yes, else_branch=no)
    steps = body.whole(
        [declared("turn", INT64, []), declared("going", BOOL, []), declared("total")],
        [
            declared(body.add("Identity", "go_on", "going"), BOOL, []),
            declared(body.add("Add", "accumulate", "total", chosen)),
        ],
    )
    turns, going = graph.constant([2], [], INT64), graph.constant([True], [], BOOL)
    graph.add("Loop", "repeat", turns, going, graph.constant([0], [1]), output="y", body=steps)
    return graph.model()


def fragile():
    """For six numbers: 2 * log(x), as a matrix. Any other count fails in the second node."""
    graph = Graph()
    x = graph.add("Log", "logarithm", "x")
    x = graph.add("Reshape", "fold", x, graph.constant([2, 3], [2], INT64))
    graph.add("Add", "double", x, x, output="y")
    return graph.model()


def odd():
    """Has more inputs, dimensions and bytes of a name than an event holds, and a sequence."""
    graph = Graph()
    x = graph.add("Concat", "many", *["x"] * 50, axis=0)
    x = graph.add("Unsqueeze", "deep", x, graph.constant(range(11), [11], INT64))
    x = graph.add("Expand", "n" * 300, x, graph.constant([1] * 13, [13], INT64))
    x = graph.add("SequenceConstruct", "", x)
    graph.add("ConcatFromSequence", 'a "b",\nc', x, output="y", axis=0)
    return graph.model()


def lopsided():
    """Nearly all of its time is in one product, inside an If."""
    graph, multiplies, negates = Graph(), Graph(), Graph()
    x = graph.add("Relu", "light", "x")
    yes = multiplies.whole([], [declared(multiplies.add("MatMul", "heavy", x, x))])
    no = negates.whole([], [declared(negates.add("Neg", "negate", x))])
    size = graph.add("Cast", "any", graph.add("Size", "size", x), to=BOOL)
    graph.add("If", "choose", size, output="y", then_branch=yes, else_branch=no)
    return graph.model()


for make in convolutional, nested, fragile, odd, lopsided:
    Path(sys.argv[1], f"{make.__name__}.onnx").write_bytes(make())
