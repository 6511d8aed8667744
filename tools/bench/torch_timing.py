"""Times a step inside a PyTorch job, with or without torch.profiler."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from statistics import median

import torch

Step = Callable[[], object]


def seconds(step: Step) -> float:
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def sample(step: Step, count: int, profiled: bool) -> float:
    """The profiler's start and its report are not timed."""
    with torch.profiler.profile(record_shapes=True) if profiled else nullcontext():
        step()
        return median(seconds(step) for _ in range(count))
