"""Writes a .tflite model with several signatures, through the schema that comes with LiteRT.
Beside it, a .json file lists the operators of each subgraph."""

import json
import sys
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

Type, Op = schema.TensorType, schema.BuiltinOperator
CASTS = [
    "FLOAT64",
    "FLOAT16",
    "INT64",
    "INT32",
    "INT16",
    "INT8",
    "UINT32",
    "UINT16",
    "UINT8",
    "BOOL",
]
WIDE = 300  # more outputs than an event holds

model = schema.ModelT(
    version=3, buffers=[schema.BufferT()], operatorCodes=[], subgraphs=[], signatureDefs=[]
)


class Graph:
    def __init__(self, name):
        self.index = len(model.subgraphs)
        self.graph = schema.SubGraphT(name=name, tensors=[], operators=[])
        model.subgraphs.append(self.graph)

    def tensor(self, name, shape, type=Type.FLOAT32, buffer=0):
        self.graph.tensors.append(schema.TensorT(name=name, shape=shape, type=type, buffer=buffer))
        return len(self.graph.tensors) - 1

    def constant(self, name, array, type=Type.FLOAT32):
        model.buffers.append(schema.BufferT(data=np.frombuffer(array.tobytes(), np.uint8)))
        return self.tensor(name, list(array.shape), type, len(model.buffers) - 1)

    def integers(self, name, values):
        return self.constant(name, np.array(values, np.int32), Type.INT32)

    def apply(self, op, inputs, output, options=None):
        model.operatorCodes.append(schema.OperatorCodeT(min(op, 127), builtinCode=op))
        operator = schema.OperatorT(len(model.operatorCodes) - 1, inputs, [output])
        if options:
            operator.builtinOptions = options
            operator.builtinOptionsType = getattr(
                schema.BuiltinOptions, type(options).__name__[:-1]
            )
        self.graph.operators.append(operator)
        return output

    def finish(self, inputs, outputs):
        self.graph.inputs, self.graph.outputs = inputs, outputs
        return self

    def export(self):
        def named(indices):
            return [schema.TensorMapT(self.graph.tensors[i].name, i) for i in indices]

        graph = self.graph
        model.signatureDefs.append(
            schema.SignatureDefT(named(graph.inputs), named(graph.outputs), graph.name, self.index)
        )


def classify():
    g, random = Graph("classify"), np.random.default_rng(1)
    x = g.tensor("x", [2, 3])
    weights = g.constant("weights", random.standard_normal((4, 3), np.float32))
    bias = g.constant("bias", random.standard_normal(4, np.float32))
    logits = g.apply(
        Op.FULLY_CONNECTED,
        [x, weights, bias],
        g.tensor("logits", [2, 4]),
        schema.FullyConnectedOptionsT(),
    )
    chances = g.apply(Op.SOFTMAX, [logits], g.tensor("chances", [2, 4]), schema.SoftmaxOptionsT(1))
    axis = g.constant("axis", np.array(1, np.int32), Type.INT32)
    label = g.apply(
        Op.ARG_MAX,
        [logits, axis],
        g.tensor("label", [2], Type.INT32),
        schema.ArgMaxOptionsT(Type.INT32),
    )
    g.finish([x], [chances, label]).export()


def cast(name, types):
    g = Graph(name)
    x = g.tensor("x", [2, 3])
    outputs = [g.tensor(f"y{i:03}", [2, 3], getattr(Type, type)) for i, type in enumerate(types)]
    g.finish([x], [g.apply(Op.CAST, [x], y) for y in outputs]).export()


def look_up():
    """Fails for an index past the table."""
    g = Graph("look_up")
    index = g.tensor("index", [], Type.INT32)
    table = g.constant("table", np.array([10, 20, 30], np.float32))
    entry = g.apply(Op.GATHER, [table, index], g.tensor("entry", []), schema.GatherOptionsT())
    g.finish([index], [entry]).export()


def tile():
    g = Graph("tile")
    x, times = (
        g.tensor("x", [2, 3]),
        g.constant("times", np.array([500, 200], np.int32), Type.INT32),
    )
    g.finish([x], [g.apply(Op.TILE, [x, times], g.tensor("tiled", [1000, 600]))]).export()


def words():
    g = Graph("words")
    text = g.tensor("text", [2], Type.STRING)
    g.finish(
        [text],
        [
            g.apply(
                Op.SHAPE,
                [text],
                g.tensor("count", [1], Type.INT32),
                schema.ShapeOptionsT(Type.INT32),
            )
        ],
    ).export()


def grow():
    """Doubles a number until it reaches 10. The loop's test and body are subgraphs."""
    g, test, body = Graph("grow"), Graph("test"), Graph("body")
    n, limit = test.tensor("n", [1]), test.constant("limit", np.array([10], np.float32))
    test.finish([n], [test.apply(Op.LESS, [n, limit], test.tensor("go_on", [1], Type.BOOL))])
    n = body.tensor("n", [1])
    body.finish([n], [body.apply(Op.ADD, [n, n], body.tensor("twice", [1]), schema.AddOptionsT())])
    n, loop = g.tensor("n", [1]), schema.WhileOptionsT(test.index, body.index)
    g.finish([n], [g.apply(Op.WHILE, [n], g.tensor("grown", [1]), loop)]).export()


def see():
    """A small convolutional network. Its last layer has no bias, which is an optional input."""
    g, random = Graph("see"), np.random.default_rng(2)

    def weights(name, *shape):
        return g.constant(name, random.standard_normal(shape, np.float32))

    steps = {"strideW": 1, "strideH": 1}
    x = g.tensor("image", [1, 4, 6, 3])
    wide = g.apply(
        Op.CONV_2D,
        [x, weights("kernel", 8, 3, 3, 3), weights("bias", 8)],
        g.tensor("block/conv", [1, 4, 6, 8]),
        schema.Conv2DOptionsT(**steps),
    )
    deep = g.apply(
        Op.DEPTHWISE_CONV_2D,
        [wide, weights("filter", 1, 3, 3, 8), weights("shift", 8)],
        g.tensor("block/depthwise", [1, 4, 6, 8]),
        schema.DepthwiseConv2DOptionsT(depthMultiplier=1, **steps),
    )
    both = g.apply(Op.MUL, [wide, deep], g.tensor("block/gate", [1, 4, 6, 8]), schema.MulOptionsT())
    pooled = g.apply(
        Op.MAX_POOL_2D,
        [g.apply(Op.TANH, [both], g.tensor("block/tanh", [1, 4, 6, 8]))],
        g.tensor("pool", [1, 2, 3, 8]),
        schema.Pool2DOptionsT(strideW=2, strideH=2, filterWidth=2, filterHeight=2),
    )
    flat = g.apply(Op.RESHAPE, [pooled, g.integers("row", [1, 48])], g.tensor("flat", [1, 48]))
    scores = g.apply(
        Op.FULLY_CONNECTED,
        [flat, weights("matrix", 5, 48), -1],
        g.tensor("scores", [1, 5]),
        schema.FullyConnectedOptionsT(),
    )
    g.finish([x], [scores]).export()


def lopsided():
    """Takes and gives what classify does, and spends its time in a product and a running sum."""
    g = Graph("lopsided")
    x, axis = g.tensor("x", [2, 3]), g.integers("axis", 1)
    tiled = g.apply(Op.TILE, [x, g.integers("times", [200, 30])], g.tensor("tiled", [400, 90]))
    product = g.apply(
        Op.BATCH_MATMUL,
        [tiled, tiled],
        g.tensor("product", [400, 400]),
        schema.BatchMatMulOptionsT(adjY=True),
    )
    sums = g.apply(
        Op.CUMSUM, [product, axis], g.tensor("sums", [400, 400]), schema.CumsumOptionsT()
    )
    corner = g.apply(
        Op.SLICE,
        [sums, g.integers("start", [0, 0]), g.integers("size", [2, 4])],
        g.tensor("corner", [2, 4]),
    )
    label = g.apply(
        Op.ARG_MAX,
        [corner, axis],
        g.tensor("label", [2], Type.INT32),
        schema.ArgMaxOptionsT(Type.INT32),
    )
    g.finish([x], [corner, label]).export()


def describe(graph, operator):
    """Its type, the name of its first output, and the shapes of its inputs and outputs."""
    code = model.operatorCodes[operator.opcodeIndex].builtinCode
    [type] = [name for name, value in vars(Op).items() if value == code]
    shapes = [
        [graph.tensors[i].shape for i in side if i >= 0]
        for side in (operator.inputs, operator.outputs)
    ]
    return [type, graph.tensors[operator.outputs[0]].name, *shapes]


classify()
cast("cast", CASTS)
look_up()
grow()
tile()
words()
cast("wide", ["INT32"] * WIDE)
see()
lopsided()
builder = flatbuffers.Builder()
builder.Finish(model.Pack(builder), b"TFL3")
Path(sys.argv[1]).write_bytes(builder.Output())
operators = {g.name: [describe(g, each) for each in g.operators] for g in model.subgraphs}
Path(sys.argv[1]).with_suffix(".json").write_text(json.dumps(operators))
