"""ResNet-18 on every core, or a job of small operations on one, as the argument says. A request is
a number of steps, and `plain` or `profiled`. The answer is the seconds that they took."""

import contextlib
import sys
import time

import models
import torch
from small_operations_job import decoding, training
from torch_timing import Step


def resnet() -> Step:
    model, loss = models.resnet18(1)
    model.eval()
    return torch.inference_mode()(loss)  # type: ignore[no-any-return]


def main() -> None:
    workload = sys.argv[1]
    if workload != "resnet":
        torch.set_num_threads(1)
    step = {"resnet": resnet, "decoding": decoding, "training": training}[workload]()
    step()
    print("ready", flush=True)
    for line in sys.stdin:
        count, way = line.split()
        if workload == "resnet":
            step()  # the twin's OpenMP threads still spin
        with (
            torch.profiler.profile(record_shapes=True)
            if way == "profiled"
            else contextlib.nullcontext()
        ):
            start = time.perf_counter()
            for _ in range(int(count)):
                step()
            seconds = time.perf_counter() - start
        print(seconds, "done", sep="\n", flush=True)


main()
