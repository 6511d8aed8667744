"""Loops with a known number of steps."""

import functools
import time

import models
import torch
from torch import nn
from torch.autograd.profiler import record_function


@functools.cache
def built(model):
    return getattr(models, model)(1)[0].eval()


def classify(count):
    images = torch.ones(1, 3, 64, 64)
    with torch.inference_mode():
        for _ in range(count):
            built("resnet18")(images)


def generate(prompts, tokens):
    """Each prompt takes one call for its length, and then one for each further token."""
    for length in prompts:
        ids = torch.ones(1, length, dtype=torch.long)
        built("distilgpt2").generate(
            ids, attention_mask=ids, min_new_tokens=tokens, max_new_tokens=tokens, pad_token_id=0
        )


@functools.cache
def perceptron(width):
    network = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 8))
    return network, torch.optim.SGD(network.parameters(), lr=1e-3), torch.ones(256, width)


def train(count, width=64, busy=0, asleep=0):
    network, optimizer, batch = perceptron(width)
    for _ in range(count):
        optimizer.zero_grad()
        with record_function("forward pass"):
            loss = network(batch).sum()
        loss.backward()
        if busy:
            sum(range(busy))  # busy
        if asleep:
            time.sleep(asleep)  # asleep
        optimizer.step()


def serve(count, width=64, busy=0, idle=0):
    network, _, batch = perceptron(width)
    with torch.inference_mode():
        for _ in range(count):
            time.sleep(idle)
            sum(range(busy))  # between calls
            network(batch)
