"""What tracing adds to a tiny primitive of stock oneDNN, against ONEDNN_VERBOSE=1 to a file."""

import tempfile
from pathlib import Path
from typing import Any

import builds
from figures import added_ratios, differences, interleave, show
from harness import ROOT, Target, Tracer, build
from tracers import stop_whole, wait_until_idle

ROUNDS, TURNS = 41, 1000


def nanoseconds(target: Any, turns: int = TURNS) -> float:
    return float(target.ask(f"execute {turns}")[0])


def start(program: Path, verbose: int) -> Any:
    variables = {"ONEDNN_VERBOSE": str(verbose), "OMP_NUM_THREADS": "1"}
    target = Target(program, program.with_name(f"verbose-{verbose}"), env=variables)
    nanoseconds(target, 1)
    return target


def measure(program: Path) -> dict[str, list[float]]:
    with (
        start(program, 0) as untraced,
        start(program, 1) as verbose,
        start(program, 0) as target,
        Tracer(target, "-r", "onednn", "-f", "native") as tracer,
    ):

        def traced() -> float:
            answer = nanoseconds(target)
            wait_until_idle(tracer.pid)
            return answer

        ns = interleave(
            ROUNDS,
            untraced=lambda: nanoseconds(untraced),
            verbose=lambda: nanoseconds(verbose),
            traced=traced,
        )
        assert stop_whole(tracer) == ROUNDS * TURNS
    assert program.with_name("verbose-1").read_text().count(",exec,") == ROUNDS * TURNS + 1
    return ns


def main() -> None:
    for version in "3.13", "3.11":
        flags = builds.onednn_flags(version)
        with tempfile.TemporaryDirectory() as folder:
            ns = measure(
                build(ROOT / "tools/bench/onednn_costs.cpp", Path(folder) / "relu", *flags)
            )
        show(f"oneDNN {version}, ReLU of 64 elements, untraced", ns["untraced"], "ns")
        show("  added by ONEDNN_VERBOSE=1", differences(ns["verbose"], ns["untraced"]), "ns")
        show("  added by tensortrace, none lost", differences(ns["traced"], ns["untraced"]), "ns")
        ratios = added_ratios(ns["traced"], ns["verbose"], ns["untraced"])
        show("  tensortrace / ONEDNN_VERBOSE", ratios, "x", 1)


if __name__ == "__main__":
    main()
