"""What a Halide trace event costs the pipeline by each way in, against HL_TRACE_FILE."""

import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import builds
from figures import interleave, ratios, show
from harness import ROOT, Target, Tracer, trace
from tracers import stop_whole, wait_until_idle

BRIDGE = ROOT / "tools/halide/bridge.c"
BUFFER = "--buffer", "256M"
STEPS = "-v", "load,store"  # with the realizations that they imply: all that HL_TRACE_FILE holds
KINDS = {"bridge": STEPS, "adapter": STEPS, "all": ("-v", "all")}
ROUNDS = 21
ROWS = {"file": 1000, "empty": 1000, "dormant": 1000, "bridge": 1000, "all": 1000, "adapter": 25}
WORKLOADS = {"types": "one realization", "mixed": "two realizations a row"}


def ns_per_event(target: Target, request: str, events: int, reader: int) -> float:
    start = time.perf_counter_ns()
    target.ask(request)
    elapsed = time.perf_counter_ns() - start
    if reader:
        wait_until_idle(reader)
    return elapsed / events


def compare(stock: Path, bridged: Path, pipeline: str) -> dict[str, list[float]]:
    with Target(bridged) as target:
        events = {
            rows: trace(target, f"{pipeline} {rows}", *STEPS, *BUFFER, "-f", "halide").shown
            for rows in set(ROWS.values())
        }
    with ExitStack() as stack:
        targets = {
            "file": Target(stock, env={"HL_TRACE_FILE": str(stock.with_name("trace"))}),
            "empty": Target(stock),
            "dormant": Target(bridged),
            "bridge": Target(bridged),
            "all": Target(bridged),
            "adapter": Target(stock),
        }
        for each in targets.values():
            stack.enter_context(each)
        for name in ("empty", "adapter"):
            targets[name].ask("own_handler")
        tracers = {
            name: stack.enter_context(
                Tracer(
                    targets[name], *kinds, *BUFFER, "-o", stock.with_name(name), command=["record"]
                )
            )
            for name, kinds in KINDS.items()
        }
        readers = {name: tracer.pid for name, tracer in tracers.items()}
        measures = {
            name: partial(
                ns_per_event,
                targets[name],
                f"{pipeline} {rows}",
                events[rows],
                readers.get(name, 0),
            )
            for name, rows in ROWS.items()
        }
        samples = interleave(ROUNDS, **measures)
        for name, tracer in tracers.items():
            assert stop_whole(tracer) >= ROUNDS * events[ROWS[name]]
    return samples


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        objects = builds.halide_objects(14, folder)
        stock = builds.halide_program(14, folder / "stock", *objects)
        bridged = builds.halide_program(14, folder / "bridged", BRIDGE, *objects)
        for pipeline, workload in WORKLOADS.items():
            cost = compare(stock, bridged, pipeline)
            print(f"Halide 14, {workload}, recorded, none lost")
            show("  HL_TRACE_FILE, per event", cost["file"], "ns")
            show("  dormant bridge / empty handler", ratios(cost["dormant"], cost["empty"]), "x")
            show("  bridge / HL_TRACE_FILE", ratios(cost["bridge"], cost["file"]), "x", 0.7)
            show("  the same, with allocations too", ratios(cost["all"], cost["file"]), "x")
            show("  adapter / HL_TRACE_FILE", ratios(cost["adapter"], cost["file"]), "x")


if __name__ == "__main__":
    main()
