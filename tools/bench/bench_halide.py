"""What a Halide trace event costs the pipeline by each way in, against HL_TRACE_FILE."""

import subprocess
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import installs
from figures import interleave, ratios, show
from harness import ROOT, Target, Tracer, build, trace

SOURCES = ROOT / "tests/runtimes/halide"
OPTIONS = ["-f", "halide", "--buffer", "256M"]
WORKLOADS = {"types 1000": "one realization", "mixed 1000": "two realizations a row"}


def link(folder: Path, name: str, *sources: Path) -> Path:
    flags = ["-isystem/usr/include/halide14", *sources, *folder.glob("*.o"), "-ldl", "-lm"]
    return Path(build(SOURCES / "aot.c", folder / name, *flags))


def ns_per_event(target: Target, request: str, events: int) -> float:
    time.sleep(0.5)  # for the tracer to empty its ring
    start = time.perf_counter_ns()
    target.ask(request)
    return (time.perf_counter_ns() - start) / events


def compare(stock: Path, bridged: Path, request: str) -> dict[str, list[float]]:
    with Target(bridged) as target:
        events = trace(target, request, *OPTIONS).shown
    with ExitStack() as stack:
        targets = {
            "file": Target(stock, env={"HL_TRACE_FILE": str(stock.with_name("trace"))}),
            "empty": Target(stock),
            "dormant": Target(bridged),
            "bridge": Target(bridged),
            "adapter": Target(stock),
        }
        for each in targets.values():
            stack.enter_context(each)
        for name in ("empty", "adapter"):
            targets[name].ask("own_handler")
        tracers = [stack.enter_context(Tracer(targets[n], *OPTIONS)) for n in ("bridge", "adapter")]
        measures = {n: partial(ns_per_event, each, request, events) for n, each in targets.items()}
        samples = interleave(5, **measures)
        assert [tracer.stop().lost for tracer in tracers] == [0, 0]
    return samples


def main() -> None:
    installs.apt("python3-halide", "libhalide14-0-dev")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["/usr/bin/python3", SOURCES / "pipelines.py", "compile", name], check=True)
        stock, bridged = (
            link(folder, "stock"),
            link(folder, "bridged", ROOT / "tools/halide/bridge.c"),
        )
        for request, workload in WORKLOADS.items():
            cost = compare(stock, bridged, request)
            print(f"Halide 14, {workload}")
            show("  HL_TRACE_FILE, per event", cost["file"], "ns")
            show("  dormant bridge / empty handler", ratios(cost["dormant"], cost["empty"]), "x")
            show("  bridge / HL_TRACE_FILE", ratios(cost["bridge"], cost["file"]), "x")
            show("  adapter / HL_TRACE_FILE", ratios(cost["adapter"], cost["file"]), "x")


if __name__ == "__main__":
    main()
