"""Takes measurements in turns, so that drift hits all alike, and prints them with their spread."""

import math
import random
from collections.abc import Callable
from statistics import median, quantiles
from typing import TypeVar

Sample = TypeVar("Sample")


def interleave(rounds: int, **measures: Callable[[], Sample]) -> dict[str, list[Sample]]:
    """Each round has its own order, so that no measure always inherits the same one's caches."""
    samples: dict[str, list[Sample]] = {name: [] for name in measures}
    for index in range(rounds):
        for name in random.Random(index).sample(list(measures), len(measures)):
            samples[name].append(measures[name]())
    return samples


def ratios(ours: list[float], peers: list[float]) -> list[float]:
    return [our / peer for our, peer in zip(ours, peers)]


def differences(ours: list[float], peers: list[float]) -> list[float]:
    return [our - peer for our, peer in zip(ours, peers)]


def added_ratios(ours: list[float], peers: list[float], untraced: list[float]) -> list[float]:
    """Of the time added. In a noisy round the peer may add none, so its median divides;
    if even that is lost in the noise, the ratios are not numbers."""
    peer = median(differences(peers, untraced))
    return [added / peer if peer > 0 else math.nan for added in differences(ours, untraced)]


def show(label: str, samples: list[float], unit: str, target: float = 0, least: float = 0) -> None:
    """`target` is the most that the median should be, and `least` the least."""
    middle = median(samples)
    spread = verdict = ""
    if len(samples) > 1:
        low, _, high = quantiles(samples, method="inclusive")
        spread = f"({low:.3f} to {high:.3f}; {len(samples)})"
    if target or least:
        met = middle <= target if target else middle >= least
        verdict = f"target {target or least:g}: {'met' if met else 'MISSED'}"
    print(f"{label:<58} {middle:>9.3f} {unit:<5} {spread:<28} {verdict}".rstrip())
