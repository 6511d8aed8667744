"""How much tracing slows ResNet-18 on stock PyTorch.

A few per cent is less than a machine drifts in the second that attaching takes. So twin jobs take
turns step by step, one of them traced, and then swap, which cancels any difference between them.
The tracer's own work falls on the steps of both, so it is shown beside the ratio.
"""

from functools import partial
from math import sqrt
from typing import Any

import pytorch
from figures import interleave, ratios, show
from harness import Tracer
from tracers import cpu_seconds, stop_whole

SWAPS = 3
TURNS_BY_BATCH = {1: 50, 2: 30, 8: 10}


def milliseconds(job: Any, batch: int) -> float:
    return 1000 * float(job.ask(f"seconds(step('resnet18', 'infer', {batch}), 1)")[-1])


def take_turns(traced: Any, untraced: Any, batch: int, *options: str) -> dict[str, list[float]]:
    with Tracer(traced, *options) as tracer:
        attached = cpu_seconds(tracer.pid)
        samples = interleave(
            TURNS_BY_BATCH[batch],
            traced=partial(milliseconds, traced, batch),
            untraced=partial(milliseconds, untraced, batch),
        )
        share = 1000 * (cpu_seconds(tracer.pid) - attached) / sum(samples["untraced"])
        assert stop_whole(tracer)
    return samples | {"tracer": [100 * share]}


def compare(first: Any, second: Any, batch: int, *options: str) -> None:
    times: list[float] = []
    slowdowns: list[float] = []
    shares: list[float] = []
    for _ in range(SWAPS):
        halves = [take_turns(*pair, batch, *options) for pair in ((first, second), (second, first))]
        one, other = (ratios(half["traced"], half["untraced"]) for half in halves)
        slowdowns += [sqrt(a * b) for a, b in zip(one, other)]
        times += halves[0]["untraced"] + halves[1]["untraced"]
        shares += halves[0]["tracer"] + halves[1]["tracer"]
    show(f"PyTorch, ResNet-18, a batch of {batch}, untraced", times, "ms")
    show(f"  {' '.join(options) or 'every adapter'} / untraced, none lost", slowdowns, "x", 1.03)
    show("  the tracer's own CPU time, of that of a step", shares, "%")


def main() -> None:
    with pytorch.start("pypi") as first, pytorch.start("pypi") as second:
        for batch in TURNS_BY_BATCH:
            compare(first, second, batch)
        compare(first, second, 1, "-r", "torch")


if __name__ == "__main__":
    main()
