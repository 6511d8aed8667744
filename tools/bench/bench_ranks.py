"""How `profile` scales over the captures of 1,024 ranks, beside `report -s` on the same files."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from captures import MS
from figures import interleave, ratios, show
from fleet import Fleet
from harness import TRACER

RANKS, SLOW_RANK = 1024, 777
EVENTS_IN_A_STEP = 4
STEPS = 250, 1000, 4000
ROUNDS = 3


def usage(output: Path, *arguments: str | Path) -> tuple[float, float]:
    """Seconds of processor time, and the peak of memory in MiB. This process is small beside it."""
    with subprocess.Popen([TRACER, *arguments, "-f", "json", "-o", output]) as tracer:
        _, status, used = os.wait4(tracer.pid, 0)
    assert status == 0
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def measure(folder: Path, steps: int) -> list[float]:
    """Gives nanoseconds for each event."""
    captures = Fleet(RANKS, steps, slow={SLOW_RANK: 10 * MS}).write(folder)
    events = RANKS * steps * EVENTS_IN_A_STEP
    samples = interleave(
        ROUNDS,
        profile=lambda: usage(folder / "profile.json", "profile", *captures),
        summary=lambda: usage(folder / "summary.json", "report", "-s", *captures),
    )
    advice = json.loads((folder / "profile.json").read_text())["advice"]
    assert [each["rank"] for each in advice if each["kind"] == "straggler"] == [SLOW_RANK]
    ours, peers = ([seconds for seconds, _ in each] for each in samples.values())
    costs = [seconds * 1e9 / events for seconds in ours]
    show(f"{events:,} events, each", costs, "ns")
    show("  profile / report -s", ratios(ours, peers), "x")
    show("  memory", [mib for _, mib in samples["profile"]], "MiB", 512)
    return costs


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        costs = [measure(Path(folder), steps) for steps in STEPS]
    show("an event among the most / among the fewest", ratios(costs[-1], costs[0]), "x", 1.1)


if __name__ == "__main__":
    main()
