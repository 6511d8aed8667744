"""Takes measurements in turns, so that drift hits all alike, and prints them with their spread."""

from collections.abc import Callable
from statistics import median


def interleave(rounds: int, **measures: Callable[[], float]) -> dict[str, list[float]]:
    samples: dict[str, list[float]] = {name: [] for name in measures}
    for _ in range(rounds):
        for name, measure in measures.items():
            samples[name].append(measure())
    return samples


def ratios(ours: list[float], peers: list[float]) -> list[float]:
    return [our / peer for our, peer in zip(ours, peers)]


def differences(ours: list[float], peers: list[float]) -> list[float]:
    return [our - peer for our, peer in zip(ours, peers)]


def show(label: str, samples: list[float], unit: str, target: float = 0) -> None:
    """Prints the median and the range. `target` is the most that the median should be."""
    figure = f"{median(samples):.2f} {unit}"
    spread = f"({min(samples):.2f} to {max(samples):.2f})"
    verdict = f"target {target:g}: {'met' if median(samples) <= target else 'MISSED'}"
    print(f"{label:<56} {figure:>12}  {spread:<24} {verdict if target else ''}".rstrip())
