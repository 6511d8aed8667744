"""Runs a model through one of LiteRT's Python APIs. A request is a signature and its input as JSON;
the answer is the outputs that the program received."""

import json
import sys

import numpy as np


def interpreter(path, resolver="AUTO"):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    model = Interpreter(path, experimental_op_resolver_type=OpResolverType[resolver])

    def run(signature, values):
        runner = model.get_signature_runner(signature)
        [(name, details)] = runner.get_input_details().items()
        outputs = runner(**{name: np.array(values, details["dtype"])})
        return [outputs[name] for name in sorted(outputs)]

    return run


def undelegated(path):
    return interpreter(path, "BUILTIN_WITHOUT_DEFAULT_DELEGATES")


def compiled(path):
    from ai_edge_litert.compiled_model import CompiledModel

    model = CompiledModel.from_file(path)

    def read(buffer):
        details = buffer.get_tensor_details()
        shape = details["shape"]
        return buffer.read(int(np.prod(shape)), np.dtype(details["dtype"])).reshape(shape)

    def run(signature, values):
        index = model.get_signature_index(signature)
        [given], outputs = model.create_input_buffers(index), model.create_output_buffers(index)
        given.write(np.array(values, given.get_tensor_details()["dtype"]))
        model.run_by_index(index, [given], outputs)
        return [read(buffer) for buffer in outputs]

    return run


run = {api.__name__: api for api in (interpreter, undelegated, compiled)}[sys.argv[1]](sys.argv[2])
print("ready", flush=True)
for line in sys.stdin:
    signature, values = line.split(maxsplit=1)
    try:
        print(json.dumps([output.tolist() for output in run(signature, json.loads(values))]))
    except RuntimeError:
        print("failed")
    print("done", flush=True)
