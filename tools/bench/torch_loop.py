"""Answers `tiny MS` as tests/e2e/programs/paced.cpp does, with steps of tiny PyTorch operations."""

import sys
import time
from statistics import mean, median

import torch

x = torch.ones(32, 32)
torch.set_num_threads(1)
print("ready", flush=True)
for line in sys.stdin:
    times: list[int] = []
    cpu_start, now = time.process_time_ns(), time.perf_counter_ns()
    deadline = now + 1_000_000 * int(line.split()[1])
    while (before := now) < deadline:
        for _ in range(20):
            (x + x).relu_()
        torch.mm(x, x)
        now = time.perf_counter_ns()
        times.append(now - before)
    cpu = (time.process_time_ns() - cpu_start) / len(times)
    print(f"{len(times)} {mean(times)} {median(times)} {cpu}\ndone", flush=True)
