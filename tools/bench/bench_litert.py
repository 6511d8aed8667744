"""What tracing adds to each run of a LiteRT model, which here takes almost no time itself."""

import tempfile
from pathlib import Path

import builds
from figures import differences, interleave, ratios, show
from harness import Target, trace

RUNS, ROUNDS = 5000, 9
EVENTS = 6  # the run, the delegate, three operators inside that, and one outside
REQUEST = f"time {RUNS}"


def start(folder: Path) -> Target:
    return Target(builds.litert_program(folder), builds.litert_model(folder))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, start(Path(folder)) as target:

        def traced(*options: str) -> float:
            result = trace(target, REQUEST, "-o", f"{folder}/lines.csv", *options)
            assert result.shown == RUNS * (1 if "graph" in options else EVENTS)
            return float(result.answer[0])

        us = interleave(
            ROUNDS,
            untraced=lambda: float(target.ask(REQUEST)[0]),
            runs=lambda: traced("-c", "graph"),
            shapes=traced,
            values=lambda: traced("--values"),
        )
    show("LiteRT run of three operators, untraced", us["untraced"], "us")
    for name, label in (
        ("runs", "only the run traced"),
        ("shapes", "operators too"),
        ("values", "operators with --values"),
    ):
        show(f"  {label}, added", differences(us[name], us["untraced"]), "us")
        show("    against untraced", ratios(us[name], us["untraced"]), "x")


if __name__ == "__main__":
    main()
