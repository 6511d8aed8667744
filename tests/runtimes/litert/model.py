"""Writes a .tflite model with several signatures, through the schema that comes with LiteRT."""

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


classify()
cast("cast", CASTS)
look_up()
grow()
tile()
words()
cast("wide", ["INT32"] * WIDE)
builder = flatbuffers.Builder()
builder.Finish(model.Pack(builder), b"TFL3")
Path(sys.argv[1]).write_bytes(builder.Output())
