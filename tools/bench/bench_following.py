"""How soon new code is traced when the target is never stopped, and how soon a fork is cleared."""

import json
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import pytorch
from figures import show
from harness import PROGRAMS, Target, Tracer, build, wait_until

ROUNDS, TORCH_ROUNDS, WORKERS = 11, 3, 4
FORK_SECONDS, NOTICED_SECONDS, TRACED_SECONDS = 0.03, 0.1, 1


def gaps(tracer: Any, name: str, count: int) -> list[dict[str, Any]]:
    """Waits for that many processes to have one in a file of this name, and gives the last of each:
    a file has a gap for each of its runtimes."""

    def found() -> list[dict[str, Any]]:
        lines = tracer.written().split(b"\n")[:-1]
        events = [json.loads(line) for line in lines if b'"gap"' in line]
        return list({gap["pid"]: gap for gap in events if gap["name"].endswith(name)}.values())

    wait_until(lambda: len(found()) >= count)
    return found()


def seconds_until_traced(command: list[Path], request: str, env: dict[str, Path]) -> float:
    """Attaching to so small a file takes next to no time, so this is the time to notice it."""
    with Target(*command, env=env) as target, Tracer(target, "-F", "-f", "json") as tracer:
        start_ns = time.monotonic_ns()
        target.send(request)
        (gap,) = gaps(tracer, "", 1)
        return float(gap["time_ns"] + gap["duration_ns"] - start_ns) / 1e9


def measure_noticing(folder: Path) -> None:
    host = build(PROGRAMS / "instrumented.c", folder / "host")
    family = build(PROGRAMS / "family.c", folder / "family")
    env = {"PLUG_IN": build(PROGRAMS / "plug_in.c", folder / "plug_in.so", "-shared", "-fPIC")}
    for label, command, request, target in [
        ("A small library is traced after", [host], "plug_in 0", NOTICED_SECONDS),
        ("  a fork, under -F", [family], "hand_over", NOTICED_SECONDS),
        (
            "  an exec, once the old probes are out",
            [family, host],
            "exec_in_thread",
            TRACED_SECONDS,
        ),
    ]:
        seconds = [seconds_until_traced(command, request, env) for _ in range(ROUNDS)]
        show(label, seconds, "s", target)


def followed_torch() -> tuple[float, float, float]:
    """The gap at the import, that of a lone worker, and the longest among several."""
    with (
        pytorch.start("pypi", "loader.py") as job,
        Tracer(job, "--wait", "-F", "-f", "json") as tracer,
    ):
        job.ask("torch()")
        gaps(tracer, "libtorch_cpu.so", 1)
        job.ask("list(lone := loader(1))")
        gaps(tracer, "libtorch_cpu.so", 2)
        job.ask(f"list(batches := loader({WORKERS}))")
        found = gaps(tracer, "libtorch_cpu.so", 2 + WORKERS)
        own, lone, *workers = (gap["duration_ns"] for gap in found)
        job.finish()
    return own / 1e9, lone / 1e9, max(workers) / 1e9


def unfollowed_torch() -> tuple[float, float]:
    """Seconds until a worker is cleared, and then its time over its time with no tracer."""

    def sample() -> list[Any]:
        return list(json.loads(job.ask("list(batches)")[-1])[0])

    def worker_seconds() -> float:
        return float(median(sample()[2] for _ in range(101)))

    with pytorch.start("pypi", "loader.py") as job:
        job.ask("(batches := loader(1))")
        with Tracer(job, "-s") as tracer:
            start = time.monotonic()
            wait_until(lambda: not sample()[1])
            cleared = time.monotonic() - start
            time.sleep(1)  # the other sites follow relu's
            traced = worker_seconds()
            tracer.stop()
        ratio = traced / worker_seconds()
        job.finish()
    return cleared, ratio


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        measure_noticing(Path(folder))
    imports, lone, workers = zip(*(followed_torch() for _ in range(TORCH_ROUNDS)))
    show("`import torch` is traced after", list(imports), "s", TRACED_SECONDS)
    show("  a DataLoader worker, under -F", list(lone), "s", FORK_SECONDS)
    show(f"  the last of {WORKERS} that start at once", list(workers), "s", TRACED_SECONDS)
    cleared, ratios = zip(*(unfollowed_torch() for _ in range(TORCH_ROUNDS)))
    show("A worker that is not followed is cleared after", list(cleared), "s", TRACED_SECONDS)
    show("  its time then / its time with no tracer", list(ratios), "x")


if __name__ == "__main__":
    main()
