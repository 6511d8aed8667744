"""What the Python context adds to an outermost operation, in traps."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import harness
import installs
from bench_probes import Contest
from bench_release import released_tracer
from figures import differences, interleave, ratios, show
from harness import ROOT, TRACER, Target, Tracer, build
from tracers import stop_whole

ROUNDS = 21
JOB = Path(__file__).with_name("context_job.py")
PROGRAMS = ROOT / "tests/runtimes/programs"


def traced(job: Any, tracer: str, *options: str) -> float:
    harness.TRACER = tracer
    with Tracer(job, "-r", "blas", "-s", *options) as running:
        nanoseconds = float(job.ask()[0])
        assert stop_whole(running)
    return nanoseconds


def measure(version: str, marks: Path, contest: Contest, target: float = 0) -> None:
    python = installs.python(version) / "bin/python"
    with Target(python, JOB, marks, env={"PYTHONPATH": str(PROGRAMS)}) as job:
        ns = interleave(
            ROUNDS,
            trap=contest.measures["short_nop"],
            on=partial(traced, job, TRACER, "--python"),
            off=partial(traced, job, TRACER),
            released=partial(traced, job, released_tracer()),
        )
    added = differences(ns["on"], ns["off"])
    show(f"Python {version}, context at 30 frames, added", added, "ns")
    show("  an empty trap", ns["trap"], "ns")
    show("  added / an empty trap", ratios(added, ns["trap"]), "x", target)
    show(
        "  the call without context / the same under 0.1.0", ratios(ns["off"], ns["released"]), "x"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Contest(Path(folder)) as contest:
        flags = "-shared", "-fPIC", "-lopenblas"
        marks = build(PROGRAMS / "marks.c", Path(folder) / "marks.so", *flags)
        contest.add_empty_uprobe("short_nop")
        measure("3.11", marks, contest, target=2)
        measure("3.14", marks, contest)


if __name__ == "__main__":
    main()
