"""The tracer's own speed against that of the last release, which is built from git."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import harness
import installs
import pytorch
from bench_capture import record, seconds
from bench_tracer import feed
from figures import interleave, ratios, show
from harness import ROOT, Target, Tracer, build
from tracers import cpu_seconds, stop_whole

RELEASE = "75e7924"  # 0.1.0
ROUNDS, EVENTS = 11, 500_000
LIVE = {"lines": [], "a summary": ["-s"], "a capture": ["record"]}
REPLAYED = {
    "lines": [],
    "JSON": ["-f", "json"],
    "Perfetto": ["-f", "perfetto"],
    "a summary": ["-s"],
}


def released_tracer() -> str:
    def install(folder: Path) -> None:
        folder.mkdir()
        source = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
        subprocess.run(["tar", "-x", "-C", folder], input=source, check=True)
        subprocess.run(["make", "-s", f"-j{os.cpu_count()}", "tensortrace"], cwd=folder, check=True)

    return str(installs.cached("release", RELEASE, install) / "tensortrace")


def compare(label: str, measure: Callable[[], float], **tracers: str) -> None:
    def measure_with(tracer: str) -> float:
        harness.TRACER = tracer
        return measure()

    samples = interleave(
        ROUNDS, **{name: partial(measure_with, each) for name, each in tracers.items()}
    )
    show(f"{label} / the release's", ratios(samples["ours"], samples["release"]), "x", target=1)


def reading_seconds(program: Path, options: list[str]) -> float:
    command = [word for word in options if word == "record"]
    rest = [word for word in options if word != "record"]
    with Target(program) as job, Tracer(job, "-o", os.devnull, *rest, command=command) as tracer:
        before = cpu_seconds(tracer.pid)
        feed(job, tracer, EVENTS)
        spent = cpu_seconds(tracer.pid) - before
        assert stop_whole(tracer) == EVENTS
    return spent


def reporting_seconds(capture: Path, options: list[str]) -> float:
    return seconds(harness.TRACER, "report", capture, "-o", os.devnull, *options)


def starting_seconds(job: Any) -> float:
    start = time.perf_counter()
    with Tracer(job) as tracer:
        spent = time.perf_counter() - start
        tracer.stop()
    return spent


def stopping_seconds(job: Any) -> float:
    with Tracer(job) as tracer:
        start = time.perf_counter()
        tracer.process.send_signal(signal.SIGINT)
        tracer.process.wait()  # with a timeout it would poll, in steps of up to 50 ms
        return time.perf_counter() - start


def main() -> None:
    against_release = partial(compare, ours=harness.TRACER, release=released_tracer())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        capture = record(
            build(ROOT / "tests/e2e/analysis/job.c", folder / "job"), folder / "tt", EVENTS
        )
        program = build(ROOT / "tools/bench/probe_costs.c", folder / "probe_costs")
        for label, options in LIVE.items():
            against_release(
                f"Processor time to write {label}", partial(reading_seconds, program, options)
            )
        for label, options in REPLAYED.items():
            against_release(
                f"Reporting a capture as {label}", partial(reporting_seconds, capture, options)
            )
    with pytorch.start("pypi") as job:
        against_release("Attaching to libtorch", partial(starting_seconds, job))
        against_release("Ctrl-C to exit", partial(stopping_seconds, job))


if __name__ == "__main__":
    main()
