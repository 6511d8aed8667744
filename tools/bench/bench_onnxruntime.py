"""What tracing every node of ONNX Runtime costs beside its own profiler, and what `profile` costs.

Twin jobs take short turns and then swap, as in bench_profile.py. Each computes on one thread, and a
turn is measured in that thread's processor time, which other work on the machine disturbs less.
"""

import tempfile
from math import sqrt
from pathlib import Path
from statistics import median
from typing import Any

import bench_profile
import onnx_runtime
from figures import interleave, ratios, show
from harness import Tracer
from tracers import cpu_seconds, stop_whole, wait_until_idle

ROUNDS, SWAPS = 30, 5


class Twin:
    """A job that takes the requests of bench_profile.py: a count of runs, and which session."""

    def __init__(self, job: Any, model: Path, shape: str, steps: int) -> None:
        self.job, self.pid, self.model, self.shape, self.steps = job, job.pid, model, shape, steps
        self.load("plain")

    def load(self, way: str) -> None:
        self.job.ask(f"load {way} {self.model} 1 {way}")
        bench_profile.turn(self, way)

    def ask(self, request: str) -> list[str]:
        count, way = request.split()
        return [self.job.ask(f"run {way} {count} {self.shape}")[-1].split()[1]]


def take_turns(traced: Twin, other: Twin, folder: Path) -> list[float]:
    """Tracing and the profiler, each over plain; then both with the time to write their files."""
    turn = bench_profile.turn
    other.load("profiled")
    with Tracer(traced, "-r", "onnxruntime", "-o", folder / "lines.csv") as tracer:
        wait_until_idle(tracer.pid)
        start = cpu_seconds(tracer.pid)
        seconds = interleave(
            ROUNDS,
            traced=lambda: turn(traced),
            plain=lambda: turn(other),
            profiled=lambda: turn(other, "profiled"),
        )
        wait_until_idle(tracer.pid)
        writing = [cpu_seconds(tracer.pid) - start]
        assert stop_whole(tracer)
    start = cpu_seconds(other.pid)
    (folder / other.job.ask("end profiled")[0]).unlink()
    writing.append(cpu_seconds(other.pid) - start)
    slowdowns = [median(ratios(seconds[way], seconds["plain"])) for way in ("traced", "profiled")]
    return slowdowns + [each + own / sum(seconds["plain"]) for each, own in zip(slowdowns, writing)]


def compare_with_profiler(twins: list[Twin], folder: Path) -> None:
    swaps = []
    for _ in range(SWAPS):
        halves = take_turns(twins[0], twins[1], folder), take_turns(twins[1], twins[0], folder)
        swaps.append([sqrt(first * second) for first, second in zip(*halves)])
    traced, profiled, traced_in_all, profiled_in_all = map(list, zip(*swaps))
    show("  every node traced / plain", traced, "x")
    show("    with the tracer's own CPU", traced_in_all, "x")
    show("  its own profiler / plain", profiled, "x")
    show("    with the writing of its file", profiled_in_all, "x")
    show("  traced / its own profiler", ratios(traced, profiled), "x", 1)
    show("    with both", ratios(traced_in_all, profiled_in_all), "x", 1)


def measure(title: str, folder: Path, model: Path, shape: str, steps: int) -> None:
    with (
        onnx_runtime.start(onnx_runtime.NEWEST, folder) as first,
        onnx_runtime.start(onnx_runtime.NEWEST, folder) as second,
    ):
        twins = [Twin(job, model, shape, steps) for job in (first, second)]
        show(title, [1000 * bench_profile.turn(twins[0]) / steps for _ in range(9)], "ms")
        compare_with_profiler(twins, folder)
        bench_profile.compare(
            "profile", bench_profile.tensortrace, twins, bench_profile.SWAPS, 1.02
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = onnx_runtime.write_models(Path(name))
        measure("ONNX Runtime, MiniLM on 16 tokens", folder, onnx_runtime.minilm(), "1x16", 5)
        convolutional = folder / "convolutional.onnx"
        measure("ONNX Runtime, small residual network", folder, convolutional, "1x3x64x64", 20)


if __name__ == "__main__":
    main()
