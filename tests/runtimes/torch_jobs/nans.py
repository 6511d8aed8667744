"""Models and single operations that make a NaN, and others that only seem to."""

import contextlib
import ctypes
import functools

import models
import torch
from torch import nn

M_PERTURB = -6


@contextlib.contextmanager
def poisoned_heap():
    """malloc() fills memory with the complement of the low byte, and all ones is a NaN."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_PERTURB, 0x100)
    try:
        assert torch.empty(4096).isnan().all()
        yield
    finally:
        mallopt(M_PERTURB, 0)


def poisoned(function):
    with poisoned_heap():
        function()


@functools.cache
def broken_resnet():
    """One channel of a batch norm in the middle has a variance that is below zero."""
    network, _ = models.resnet18(1)
    network[6].second[1].running_var[17] = -1
    return functools.partial(network.eval().requires_grad_(False), torch.rand(1, 3, 32, 32))


class Root(nn.Module):
    """The identity on magnitudes, but for one element that it takes to be negative."""

    def forward(self, x):
        squares = x * x
        squares[1, 2, 3] = -1
        return squares.sqrt_()


@functools.cache
def planted_transformer():
    layers = [nn.TransformerEncoderLayer(32, 4, 64, batch_first=True) for _ in range(2)]
    network = nn.Sequential(layers[0], Root(), layers[1]).eval()
    return functools.partial(network, torch.rand(2, 5, 32))


def uninitialised():
    x = torch.empty(64, 64)
    x.t()[1:].unsqueeze(0).contiguous()
    x[0].zero_().as_strided((64, 64), (64, 1))
    torch.empty_like(x).copy_(torch.ones(64))
    torch.ones(3).new_empty(4096).normal_()
    torch.ones(3).resize_(4096)
    torch.ones(3).set_(x.storage())
    torch.add(torch.ones(64, 64), 1, out=torch.empty(64, 64))
    torch.cat([torch.ones(64, 64)] * 2)


def layouts():
    for dtype in (torch.float64, torch.float32, torch.bfloat16):
        x = torch.ones(6, 8, dtype=dtype)
        x[4, 2] = -1
        x[:, 1::2].log_()
        x.t()[::2].log_()
        x[:4].abs_()
    torch.log(torch.tensor([1.0, -1.0, -1.0]), out=torch.full((3,), 2.0))


def overflow():
    (torch.tensor([1.0, 1000.0]) * 1000).half() + 1


def deterministic():
    """In this mode PyTorch fills fresh memory with NaN. Only the last line makes one."""
    network = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(16, 5))
    torch.use_deterministic_algorithms(True)
    try:
        nn.functional.cross_entropy(network(torch.rand(2, 3, 4, 4)), torch.arange(2)).backward()
        torch.ones(3).resize_(64)
    finally:
        torch.use_deterministic_algorithms(False)
    torch.tensor([1.0, -1.0]).log()


def fills():
    torch.full((2,), torch.nan)
    torch.ones(3).fill_(torch.nan)


def ctc(second_length=3):
    """The second sequence is short. With one frame it cannot spell its target."""
    scores = torch.rand(20, 2, 5, requires_grad=True)
    targets = torch.tensor([[1, 2, 3], [4, 2, 0]])
    nn.functional.ctc_loss(scores.log_softmax(2), targets, (20, second_length), (3, 2)).backward()


@functools.cache
def long_list(place):
    tensors = [torch.ones(2, 2) for _ in range(600)]
    tensors[place][0, 0] = torch.nan
    return lambda: torch.cat(tensors).sum()


def gradient(order, x=0.0):
    """The derivative of the root is infinite at 0, and is then multiplied by 0."""

    def function(x):
        return (x.t()[1:].sqrt() * 0).sum()

    for _ in range(order - 1):
        function = functools.partial(lambda inner, x: torch.func.grad(inner)(x).sum(), function)
    torch.func.grad(function)(torch.tensor([[1.0, 1.0, 1.0], [1.0, 1.0, x]]))


def softmax_by_hand():
    powers = torch.tensor([1.0, 1000.0]).exp()
    (powers / powers.sum()).mul(2)
