"""The tracer's own side: how fast it formats and drains, and whether its memory grows."""

import os
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

from figures import interleave, ratios, show
from harness import ROOT, Target, Tracer, build
from tracers import cpu_ticks, peak_mib, stop_whole, wait_until_idle

BURST, FEW, MANY = 50_000, 300_000, 3_000_000
OUTPUTS = {"lines": [], "a capture": ["record"]}


def measure_formatting() -> None:
    with Target(ROOT / "build/tools/bench/line_costs") as target:
        ours, peer = target.greeting
        assert ours == peer, target.greeting

        def nanoseconds(loop: str) -> float:
            return float(target.ask(f"{loop} 20000")[0])

        ns = interleave(61, ours=partial(nanoseconds, "ours"), peer=partial(nanoseconds, "peer"))
    show("Formatting a verbose line", ns["ours"], "ns")
    show("  its rate / that of fprintf", ratios(ns["peer"], ns["ours"]), "x", least=3)


def feed(target: Any, tracer: Any, events: int) -> None:
    """In bursts that the ring can hold."""
    for _ in range(events // BURST):
        target.ask(f"batch {BURST}")
        wait_until_idle(tracer.pid)


def measure_growth(program: Path, label: str, command: list[str]) -> None:
    output = "-o", program.with_name("output")
    with Target(program) as target, Tracer(target, *output, command=command) as tracer:
        feed(target, tracer, FEW)
        early, ticks = peak_mib(tracer.pid), cpu_ticks(tracer.pid)
        feed(target, tracer, MANY - FEW)
        late, ticks = peak_mib(tracer.pid), cpu_ticks(tracer.pid) - ticks
        start = time.perf_counter()
        assert stop_whole(tracer) == MANY
        exit_seconds = time.perf_counter() - start
    show(f"Tracer writing {label}: memory at {FEW:,} events", [early], "MiB", 48)
    show(f"  at {MANY:,}, none lost", [late], "MiB", 48)
    show(
        "  its processor time, an event",
        [ticks / os.sysconf("SC_CLK_TCK") / (MANY - FEW) * 1e9],
        "ns",
    )
    show("  Ctrl-C to exit", [exit_seconds], "s", 0.5)


def main() -> None:
    measure_formatting()
    with tempfile.TemporaryDirectory() as folder:
        program = build(ROOT / "tools/bench/probe_costs.c", Path(folder) / "probe_costs")
        for label, command in OUTPUTS.items():
            measure_growth(program, label, command)


if __name__ == "__main__":
    main()
