"""What tracing adds to each run of a LiteRT model, which here takes almost no time itself."""

import subprocess
import tempfile
from pathlib import Path

from figures import differences, interleave, ratios, show
from harness import ROOT, Target, build, trace
from installs import venv

SOURCES = ROOT / "tests/runtimes/litert"
RUNS, ROUNDS = 5000, 9
REQUEST = f"time {RUNS}"


def start(folder: Path) -> Target:
    litert = venv("litert", "ai-edge-litert==2.4.1")
    package = next(litert.glob("lib/*/site-packages/ai_edge_litert"))
    subprocess.check_call([litert / "bin/python", SOURCES / "model.py", folder / "model.tflite"])
    flags = [f"-L{package}", f"-Wl,-rpath,{package}", "-lLiteRt"]
    return Target(build(SOURCES / "c_api.c", folder / "c_api", *flags), folder / "model.tflite")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, start(Path(folder)) as target:

        def traced(*options: str) -> float:
            result = trace(target, REQUEST, "-o", f"{folder}/lines.csv", *options)
            assert result.shown == RUNS
            return float(result.answer[0])

        us = interleave(
            ROUNDS,
            untraced=lambda: float(target.ask(REQUEST)[0]),
            shapes=traced,
            values=lambda: traced("--values"),
        )
    show("LiteRT run of three operators, untraced", us["untraced"], "us")
    for name, label in ("shapes", "traced"), ("values", "traced with --values"):
        show(f"  {label}, added", differences(us[name], us["untraced"]), "us")
        show("    against untraced", ratios(us[name], us["untraced"]), "x")


if __name__ == "__main__":
    main()
