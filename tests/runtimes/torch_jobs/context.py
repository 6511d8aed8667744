"""What PyTorch itself says of the modules, lines and autograd nodes of its work."""

import contextlib
import functools
import re
import sys
import time

import models
import torch
import torch.fx.traceback
from torch import nn
from torch.autograd.profiler import record_function

FRAME = re.compile(r'  File "(.*)", line (\d+), in (\S+)')


@functools.cache
def built(model):
    return getattr(models, model)(2)


@contextlib.contextmanager
def hooks(network):
    """Gives the paths of the modules that are being called, and a log of the innermost. Each change
    is marked by an aten::eye."""
    names = {module: name for name, module in network.named_modules(prefix=type(network).__name__)}
    calls, log = [None], []

    def change():
        log.append(calls[-1])
        torch.eye(0)

    def enter(module, _):
        calls.append(names[module])
        change()

    def leave(*_):
        calls.pop()
        change()

    with (
        nn.modules.module.register_module_forward_pre_hook(enter),
        nn.modules.module.register_module_forward_hook(leave),
    ):
        yield calls, log


def hooked(model, mode):
    network, loss = built(model)
    with hooks(network.train(mode == "train")) as (_, log), torch.inference_mode(mode == "infer"):
        loss()
    return log


def graph_of(loss):
    nodes = {loss.grad_fn}
    pending = list(nodes)
    while pending:
        found = {node for node, _ in pending.pop().next_functions if node} - nodes
        nodes |= found
        pending += found
    return nodes


def describe(node):
    module, *frames = node.metadata.get("traceback_", [None])
    stack = [FRAME.match(frame).groups() for frame in reversed(frames)]
    stack = [{"file": file, "line": int(line), "function": name} for file, line, name in stack]
    return {"name": type(node).__name__, "module": module, "stack": stack}


def anomaly_mode(network, loss):
    """The nodes as they ran, each with the traceback that anomaly mode kept."""
    original, ran = torch.fx.traceback.format_stack, []
    with hooks(network.train()) as (calls, _), torch.autograd.set_detect_anomaly(True, False):

        def format_stack():
            return [calls[-1], *(each for each in original() if " in format_stack\n" not in each)]

        torch.fx.traceback.format_stack = format_stack
        result = loss()
        torch.fx.traceback.format_stack = original
    nodes = graph_of(result)
    for node in nodes:
        node.register_prehook(lambda _, node=node: ran.append(describe(node)))
    result.backward()
    return ran


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x * x * x

    @staticmethod
    def backward(context, gradient):
        return gradient * context.saved_tensors[0].square() * 3


class Cubic(nn.Linear):
    def forward(self, x):
        return Cube.apply(super().forward(x))


def with_custom_function():
    network = nn.Sequential(Cubic(3, 3), Cubic(3, 3))
    return network, lambda: network(torch.ones(3)).sum()


def line():
    """The caller's, as the tracer prints it."""
    caller = sys._getframe(1)
    return f"{caller.f_code.co_filename}:{caller.f_lineno}"


class Noise(torch.utils.data.Dataset):
    def __len__(self):
        return 6

    def __getitem__(self, _):
        return torch.randn(8)


class Training:
    """Three steps of a loop that has no marks. Each phase has an operation of its own."""

    def __init__(self):
        blocks = [nn.Sequential(nn.Linear(8, 8), nn.Tanh()) for _ in range(3)]
        self.network = nn.Sequential(*blocks)
        self.optimizer = torch.optim.Adam(self.network.parameters(), foreach=False)
        self.loader = torch.utils.data.DataLoader(Noise(), 2)
        self()

    def __call__(self):
        for batch in self.loader:
            self.optimizer.zero_grad()
            self.network(batch).cos().sum().backward()
            self.optimizer.step()


training = functools.cache(Training)


def ranges():
    x = torch.ones(2)
    with record_function("outer"):
        x.sin()
        with record_function("a long name, with \u03b1 and more than fifteen bytes"):
            x.cos()
    with contextlib.suppress(KeyError), record_function("left by an exception"):
        raise KeyError
    x.tan()


kept = []


def leak(steps):
    """Keeps 96 KiB a step, beside a temporary that is far larger. Gives their lines."""
    network = nn.Sequential(nn.Identity(), nn.Linear(8, 768))
    for _ in range(steps):
        _, temporary = torch.ones(1 << 22).sum(), line()
        features = network(torch.ones(32, 8)).detach()
        (_, leaking) = kept.append(features.cos()), line()
    return leaking, temporary


class Norm(nn.Module):
    """Its gradient at 0 is 0/0."""

    def forward(self, x):
        result, self.line = (x * x).sum().sqrt(), line()
        return result


normed = nn.Sequential(nn.Identity(), Norm())


def nan_in_backward():
    (normed(torch.zeros(3, requires_grad=True)) * 0).backward()
    return normed[1].line


def masked_nans():
    """Each of these nodes computes 0/0 or the like, and then fills that element."""
    x = torch.zeros(3, requires_grad=True)
    for loss in x.norm(), x.norm(3), x.std(), torch.xlogy(x, x.detach() + 1), x.detach() ** x:
        loss.sum().backward()
    return x.grad.isnan().any().item()


def new_models():
    """Each is built where the last was freed. Gives the name of each one's only child."""
    names = [f"child{index}" for index in range(3)]
    for name in names:
        network = nn.Sequential()
        network.add_module(name, nn.Tanh())
        network(torch.ones(1))
        time.sleep(1.2)
        del network
    return names
