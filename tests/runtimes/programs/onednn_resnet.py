"""ResNet-18 with random weights, run once for each line of input."""

import sys

import torch
from torch import nn


def convolution(inputs, outputs, kernel, stride):
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


class Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.first = convolution(inputs, outputs, 3, stride)
        self.second = convolution(outputs, outputs, 3, 1)
        self.shortcut = convolution(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x):
        return (self.second(self.first(x).relu()) + self.shortcut(x)).relu()


widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
model = nn.Sequential(
    convolution(3, 64, 7, 2),
    nn.ReLU(),
    nn.MaxPool2d(3, 2, 1),
    *map(Block, widths, widths[1:]),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
    nn.Linear(512, 1000),
)
print("ready", flush=True)
for request in sys.stdin:
    training = request.strip() == "train"
    with torch.set_grad_enabled(training):
        scores = model.train(training)(torch.ones(2, 3, 224, 224))
    if training:
        scores.sum().backward()
    print("done", flush=True)
