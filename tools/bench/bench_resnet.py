"""How much tracing slows ResNet-18 on stock PyTorch.

A few per cent is less than a machine drifts in the second that attaching takes. So twin jobs take
turns step by step, one of them traced, and then swap, which cancels any difference between them.
"""

from functools import partial
from math import sqrt
from typing import Any

import pytorch
from figures import interleave, ratios, show
from harness import Tracer
from tracers import stop_whole

SWAPS = 3
TURNS_BY_BATCH = {1: 50, 8: 10}


def milliseconds(job: Any, batch: int) -> float:
    return 1000 * float(job.ask(f"seconds(step('resnet18', 'infer', {batch}), 1)")[-1])


def take_turns(traced: Any, untraced: Any, batch: int) -> dict[str, list[float]]:
    with Tracer(traced) as tracer:
        samples = interleave(
            TURNS_BY_BATCH[batch],
            traced=partial(milliseconds, traced, batch),
            untraced=partial(milliseconds, untraced, batch),
        )
        assert stop_whole(tracer)
    return samples


def main() -> None:
    with pytorch.start("pypi") as first, pytorch.start("pypi") as second:
        for batch in TURNS_BY_BATCH:
            times: list[float] = []
            slowdowns: list[float] = []
            for _ in range(SWAPS):
                halves = take_turns(first, second, batch), take_turns(second, first, batch)
                one, other = (ratios(half["traced"], half["untraced"]) for half in halves)
                slowdowns += [sqrt(a * b) for a, b in zip(one, other)]
                times += halves[0]["untraced"] + halves[1]["untraced"]
            show(f"PyTorch, ResNet-18, a batch of {batch}, untraced", times, "ms")
            show("  every adapter / untraced, none lost", slowdowns, "x", 1.03)


if __name__ == "__main__":
    main()
