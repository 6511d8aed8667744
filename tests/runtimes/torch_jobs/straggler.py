"""A rank of a DDP job that trains until it is killed. The file that it is given names a fault and
the rank that has it."""

import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("gloo")
RANK = dist.get_rank()
layers = nn.Sequential(nn.Linear(256, 256), nn.BatchNorm1d(256), nn.Linear(256, 256))
model = nn.parallel.DistributedDataParallel(layers, bucket_cap_mb=0.2)
optimizer = torch.optim.SGD(model.parameters(), 0.001)


def has(fault):
    return Path(sys.argv[1]).read_text() == f"{fault} {RANK}"


def spend(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        yield


def tokenize():
    for _ in spend(0.06):
        sum(number * number for number in range(5000))  # python


class Batches(torch.utils.data.IterableDataset):
    def __iter__(self):
        while True:
            time.sleep(0.13 if has("data") else 0.03)  # data
            yield torch.ones(32, 256)


os.write(1, f"ready {RANK} {os.getpid()}\n".encode())
for batch in torch.utils.data.DataLoader(Batches(), batch_size=None):
    if has("python"):
        tokenize()
    loss = model(batch).sum()
    # Under a quota that only one rank has, the same work takes it longer.
    for _ in spend(0.03 if "cores" in Path(sys.argv[1]).read_text() else 0):
        batch @ batch.T
    loss.backward()
    optimizer.step()
