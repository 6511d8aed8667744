"""Calls compiled functions on request. The answers say what PyTorch itself knows of those calls."""

import json
import select
import sys
import time
from contextlib import ExitStack
from functools import partial
from unittest import mock

import models
import torch
from torch._dynamo import utils
from torch._inductor.codecache import PyCodeCache
from torch.nn import functional

torch.set_num_threads(1)
torch._dynamo.config.cache_size_limit = 64


def activate(x, weight):  # activate
    return functional.relu(x @ weight * 2)


def project(batch, *, scale):  # project
    return (batch["x"] @ batch["weight"]).sum() * scale


def triple(x):  # triple
    return 3 * x


compiled_activate = torch.compile(activate, dynamic=False)
# This back end generates no C++, and so compiles quickly.
compiled_project = torch.compile(project, backend="aot_eager", dynamic=False)
loaded = {}


def timed(call):
    """With Dynamo's own measure of each compile, where it has one."""
    known, start = len(utils.get_compilation_metrics()), time.monotonic_ns()
    call()
    elapsed = time.monotonic_ns() - start
    metrics = utils.get_compilation_metrics()[known:]
    return {
        "elapsed_ns": elapsed,
        "compile_ns": sum(1e9 * (each.entire_frame_compile_time_s or 0) for each in metrics),
        "reasons": [getattr(each, "recompile_reason", None) for each in metrics],
    }


def run_activate(rows, columns=8):
    return timed(lambda: compiled_activate(torch.ones(rows, 8), torch.ones(8, columns)))


def run_project(rows, scale=1):
    batch = {"x": torch.ones(rows, 8), "weight": torch.ones(8, 3, requires_grad=True)}
    return timed(lambda: compiled_project(batch, scale=scale).backward())  # calls project


def overflow():
    """The product is finite, until the kernel doubles it."""
    compiled_activate(torch.full((4, 8), 3e38 / 8), torch.ones(8, 8))


def spin(rows, columns, milliseconds):
    x, weight = torch.ones(rows, 8), torch.ones(8, columns)
    end = time.process_time() + milliseconds / 1000
    while time.process_time() < end:
        compiled_activate(x, weight)


def spin_until_told(rows, columns):
    while not select.select([sys.stdin], [], [], 0)[0]:
        spin(rows, columns, 50)
    sys.stdin.readline()


def forget_slow():
    torch._dynamo.eval_frame.remove_from_cache(triple)


def slow_backend(graph, _):
    """Makes a compile last until the test lets it end."""
    print("compiling", flush=True)
    sys.stdin.readline()
    return graph.forward


def run_slowly(rows):
    torch.compile(triple, backend=slow_backend, dynamic=False)(torch.ones(rows))  # calls triple


def run_distilgpt2():
    if not loaded:
        loaded["model"] = torch.compile(models.distilgpt2(1)[0].eval())
    with torch.no_grad():
        loaded["model"](torch.zeros(1, 12, dtype=torch.int64), use_cache=False)


def shapes(values):
    return [list(value.shape) for value in values if isinstance(value, torch.Tensor)]


def generated_calls():
    """The name and the tensors of each kernel that distilgpt2's generated code calls, and the names
    of the regions as torch.profiler has them."""
    calls = []

    def watch(name, kernel, *arguments):
        calls.append([name, shapes(arguments)])
        kernel(*arguments)

    run_distilgpt2()
    with ExitStack() as stack, torch.profiler.profile() as profile:
        for module in set(PyCodeCache.modules):
            names = {name: each for name, each in vars(module).items() if name.startswith("cpp_")}
            watched = {name: partial(watch, name, each) for name, each in names.items()}
            stack.enter_context(mock.patch.dict(vars(module), watched))
        run_distilgpt2()
    regions = [each.name for each in profile.events() if "Compiled Region" in each.name]
    return {"kernels": calls, "regions": regions}


print("ready", flush=True)
for request in sys.stdin:
    name, *numbers = request.split()
    print(json.dumps(globals()[name](*map(int, numbers))), "done", sep="\n", flush=True)
