"""How small captures are, and what reading a long one takes."""

import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from figures import interleave, ratios, show
from harness import ROOT, TRACER, Target, Trace, Tracer, build, make_in, run
from installs import apt

LONG, SHORT, ROUNDS = 10_000_000, 1_000_000, 3
OUTPUTS = {
    "lines": [],
    "JSON": ["-f", "json"],
    "Perfetto": ["-f", "perfetto"],
    "a summary": ["-s"],
    "a summary by shape": ["--by", "shape"],
}


def compress_json(capture: Path) -> Path:
    """The peer: the same events as JSON Lines, through zstd."""
    lines = capture.with_suffix(".jsonl")
    run("report", capture, "-f", "json", "-o", lines).check_returncode()
    subprocess.check_call(["zstd", "-qf", "--rm", lines])
    return capture.with_suffix(".jsonl.zst")


def measure_size(folder: Path) -> None:
    capture, sizes, peers = folder / "transformer.tt", [], []
    program = folder / "transformer"
    make_in(folder, program)
    for _ in range(ROUNDS):
        events = Trace.of(run("record", "-o", capture, "--", program, 50)).shown
        sizes.append(capture.stat().st_size / events)
        peers.append(compress_json(capture).stat().st_size / events)
    show("Capture of the demo's transformer, an event", sizes, "B", target=16)
    show("  against JSON Lines through zstd", ratios(sizes, peers), "x")


def record(program: Path, capture: Path, events: int) -> Path:
    options = "-o", capture, "--count", events, "--buffer", "64M"
    with Target(program) as job, Tracer(job, *options, command=["record"]) as tracer:
        while tracer.process.poll() is None:
            job.ask("flood 10000")
        assert tracer.wait().shown == events
    return capture


def peak_mib(capture: Path, options: list[str]) -> float:
    command = ["time", "-f", "%M", TRACER, "report", capture, "-o", os.devnull, *options]
    messages = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    return int(messages.splitlines()[-1]) / 1024


def seconds(*command: object) -> float:
    start = time.perf_counter()
    subprocess.run([*map(str, command)], check=True, capture_output=True)
    return time.perf_counter() - start


def measure_reading(folder: Path) -> None:
    program = build(ROOT / "tests/e2e/analysis/job.c", folder / "job")
    long = record(program, folder / "long.tt", LONG)
    for name, options in OUTPUTS.items():
        show(f"Memory to report 10 million events as {name}", [peak_mib(long, options)], "MiB", 64)

    short = record(program, folder / "short.tt", SHORT)
    parse = 'zstd -dc "$0" | python3 -c "import json, sys; all(map(json.loads, sys.stdin))"'
    times = interleave(
        ROUNDS,
        ours=partial(seconds, TRACER, "report", "-s", short),
        peer=partial(seconds, "sh", "-c", parse, compress_json(short)),
    )
    show("Summary of a capture, an event", [1e9 * each / SHORT for each in times["ours"]], "ns")
    show("  against parsing its JSON Lines in Python", ratios(times["ours"], times["peer"]), "x")


def main() -> None:
    apt("time", "zstd")
    with tempfile.TemporaryDirectory() as folder:
        measure_size(Path(folder))
        measure_reading(Path(folder))


if __name__ == "__main__":
    main()
