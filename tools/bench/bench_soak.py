"""Does the tracer grow? It follows a job whose threads and processes come and go, for ten minutes
or for $SOAK_SECONDS, once for each kind of output and all at once."""

import os
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from figures import show
from harness import PROGRAMS, Target, Tracer, build
from tracers import peak_mib, stop_whole, wait_until_idle

SECONDS = float(os.environ.get("SOAK_SECONDS", "600"))
READINGS = 10
SPANS, THREADS = 5000, 50
OUTPUTS = {
    "lines": ([], ["--unfinished"]),
    "summary": ([], ["-s"]),
    "perfetto": ([], ["-f", "perfetto"]),
    "capture": (["record"], []),
}


def churn(job: Any, tracers: list[Any]) -> int:
    """One round. Gives the number of events."""
    job.ask(f"work {SPANS}")
    job.ask(f"crowd {THREADS}")
    job.ask("hand_over")
    for tracer in tracers:
        wait_until_idle(tracer.pid)
    job.ask("quit")
    return SPANS + 4 * THREADS


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def soak(job: Any, tracers: dict[str, Any]) -> None:
    start, events = time.monotonic(), 0
    readings: list[list[tuple[float, int]]] = []
    print("seconds     events", *(f"{name:>18}" for name in tracers))
    for reading in range(1, READINGS + 1):
        while time.monotonic() - start < SECONDS * reading / READINGS:
            events += churn(job, list(tracers.values()))
        time.sleep(0.5)  # the last child's links are closing
        readings.append([(peak_mib(each.pid), descriptors(each.pid)) for each in tracers.values()])
        cells = (f"{mib:6.1f} MiB {count:3} fds" for mib, count in readings[-1])
        print(f"{time.monotonic() - start:7.0f} {events:10,}", *cells)
    for (name, tracer), early, late in zip(
        tracers.items(), readings[READINGS // 2 - 1], readings[-1]
    ):
        assert stop_whole(tracer) == events
        show(f"{name}: memory at the end / at half time", [late[0] / early[0]], "x", 1.05)
        show("  open descriptors, likewise", [late[1] / early[1]], "x", 1)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        program = build(PROGRAMS / "family.c", Path(folder) / "family")
        job = stack.enter_context(Target(program))
        tracers = {
            name: stack.enter_context(
                Tracer(job, "-F", "-o", os.devnull, *options, command=command)
            )
            for name, (command, options) in OUTPUTS.items()
        }
        soak(job, tracers)


if __name__ == "__main__":
    main()
