"""How much tracing slows ResNet-18 on stock PyTorch.

A few per cent is less than a machine drifts in the second that attaching takes. So twin jobs take
turns, one of them traced, and then swap, which cancels any difference between them. A turn is
several times as long as the tracer leaves its ring unread, so its work falls on the traced job.
"""

from functools import partial
from math import sqrt
from typing import Any

import pytorch
from figures import interleave, ratios, show
from harness import Tracer, trace
from tracers import stop_whole

SWAPS, TURNS = 6, 6
STEPS_BY_BATCH = {1: 16, 2: 8, 8: 2}


def milliseconds(job: Any, batch: int) -> float:
    """The first step is not timed: the twin's OpenMP threads still spin."""
    step = f"step('resnet18', 'infer', {batch})"
    return 1000 * float(job.ask(f"{step}() or seconds({step}, {STEPS_BY_BATCH[batch]})")[-1])


def take_turns(traced: Any, untraced: Any, batch: int, *options: str) -> dict[str, list[float]]:
    with Tracer(traced, *options) as tracer:
        samples = interleave(
            TURNS,
            traced=partial(milliseconds, traced, batch),
            untraced=partial(milliseconds, untraced, batch),
        )
        assert stop_whole(tracer)
    return samples


def compare(first: Any, second: Any, batch: int, label: str, *options: str) -> None:
    times: list[float] = []
    slowdowns: list[float] = []
    for _ in range(SWAPS):
        halves = [take_turns(*pair, batch, *options) for pair in ((first, second), (second, first))]
        one, other = (ratios(half["traced"], half["untraced"]) for half in halves)
        slowdowns += [sqrt(a * b) for a, b in zip(one, other)]
        times += halves[0]["untraced"] + halves[1]["untraced"]
    show(f"PyTorch, ResNet-18, a batch of {batch}, untraced", times, "ms")
    show(f"  {label} / untraced, none lost", slowdowns, "x", 1.03)


def only_what_prints(job: Any) -> list[str]:
    """Options that give a step's default lines, with no probe on hidden calls or for errors."""
    step = "step('resnet18', 'infer', 1)()"
    lines = trace(job, step).columns("name", "tensors")
    options = ["-vprofile_exec", *{f"-n{name}" for name, _ in lines}]
    assert trace(job, step, *options).columns("name", "tensors") == lines
    return options


def main() -> None:
    with pytorch.start("pypi") as first, pytorch.start("pypi") as second:
        for batch in STEPS_BY_BATCH:
            compare(first, second, batch, "every adapter")
        compare(first, second, 1, "-r torch", "-r", "torch")
        compare(first, second, 1, "only the calls that print", *only_what_prints(first))


if __name__ == "__main__":
    main()
