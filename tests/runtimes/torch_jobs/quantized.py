"""Quantized models, whose layers make boxed calls. Each gives a function that runs it once."""

import torch
from torch import nn
from torch.ao import quantization


def dynamic(layer, x):
    model = quantization.quantize_dynamic(nn.Sequential(layer))
    return lambda: model(x)


def static(layer, x):
    model = nn.Sequential(quantization.QuantStub(), layer, quantization.DeQuantStub()).eval()
    model.qconfig = quantization.default_qconfig
    model = quantization.prepare(model)
    model(x)
    model = quantization.convert(model)
    return lambda: model(x)


def models():
    layers = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(144, 5))
    functions = dynamic(nn.Linear(8, 6), torch.rand(4, 8)), static(layers, torch.rand(2, 3, 8, 8))
    return lambda: [function() for function in functions]
