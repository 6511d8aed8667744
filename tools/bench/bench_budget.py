"""Whether --max-overhead holds by the job's own clock, and how near the estimated counts are.

A job repeats one step. Most steps fall between windows, so their median is the untraced time, and
the mean exceeds it by the overhead. The machine's noise does that too, and is measured untraced.
"""

import json
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pytorch
from figures import interleave, ratios, show
from harness import PROGRAMS, Target, Tracer, build

PACED = {
    "The header's spans": ("spans", "paced"),
    "The same in a batch": ("batched", "paced"),
    "An adapter's spans": ("calls", "torch"),
}
ROUNDS, PACED_SECONDS, TORCH_SECONDS, NOISE_SECONDS = 3, 8, 40, 2
TURNS = 2000  # about 2 us of work in each span


class Run(NamedTuple):
    steps: float
    mean_ns: float
    median_ns: float
    cpu_ns: float
    counted: float = 0


def run(job: Any, request: str) -> Run:
    return Run(*map(float, job.ask(request)[-1].split()))


def traced(job: Any, request: str, name: str, *options: str) -> Run:
    """`name` is that of an operation that each step has once."""
    with Tracer(job, "-s", "-f", "json", *options) as tracer:
        answer = run(job, request)
        result = tracer.stop()
    assert (result.status, result.lost) == (0, 0), result.messages
    (row,) = (row for row in json.loads(result.output)["rows"] if row["name"] == name)
    return answer._replace(counted=row["calls"])


def slowdowns(runs: dict[str, list[Run]], clock: str) -> list[float]:
    excess = {key: [getattr(each, clock) / each.median_ns for each in runs[key]] for key in runs}
    return [100 * (ratio - 1) for ratio in ratios(excess["traced"], excess["untraced"])]


def show_runs(runs: dict[str, list[Run]], percent: int) -> None:
    medians = ([each.median_ns for each in runs[key]] for key in ("traced", "untraced"))
    show(f"  slowdown under {percent}%", slowdowns(runs, "mean_ns"), "%", percent)
    show("  the same in CPU time, which other jobs disturb less", slowdowns(runs, "cpu_ns"), "%")
    show("  a step between windows / untraced", ratios(*medians), "x")
    show("  estimated count / true", [each.counted / each.steps for each in runs["traced"]], "x")


def measure_paced(program: Path) -> None:
    with Target(program) as job:
        job.ask(f"work {TURNS}")
        for label, (way, runtime) in PACED.items():
            name = "aten::is_signed" if way == "calls" else "parent"
            options = "-r", runtime, "--max-overhead", "2%"
            runs = interleave(
                ROUNDS,
                traced=partial(traced, job, f"{way} {1000 * PACED_SECONDS}", name, *options),
                untraced=partial(run, job, f"{way} {1000 * NOISE_SECONDS}"),
            )
            print(label)
            show_runs(runs, 2)


def measure_torch() -> None:
    """A larger share, so that a run has several windows."""
    python, _ = pytorch.pypi()
    with Target(python, Path(__file__).with_name("torch_loop.py")) as job:
        run(job, "tiny 100")
        runs = interleave(
            1,
            traced=partial(
                traced, job, f"tiny {1000 * TORCH_SECONDS}", "aten::mm", "--max-overhead", "10%"
            ),
            untraced=partial(run, job, f"tiny {250 * TORCH_SECONDS}"),
        )
    print("Stock PyTorch, tiny operations, every probe")
    show_runs(runs, 10)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source = PROGRAMS / "paced.cpp"
        measure_paced(build(source, Path(folder) / "paced", "-rdynamic", "-fstack-protector-all"))
    measure_torch()


if __name__ == "__main__":
    main()
