"""What a dump and the Python package cost a program, against what it would use without them."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from figures import interleave, ratios, show
from harness import Target, Tracer
from python_package import install
from tracers import wait_until_idle

JOB = """
import array, contextlib, sys, timeit, tensortrace
small, large = array.array("f", range(1000)), array.array("f", range(1 << 22))
log = open(sys.argv[1], "w")
print("ready", flush=True)
for line in sys.stdin:
    count, statement = line.split(" ", 1)
    print(timeit.timeit(statement, number=int(count), globals=globals()))
    print("done", flush=True)
"""
COMPARISONS = {
    "dump of 1,000 floats / print to a file": (
        "200 tensortrace.dump('a', small)",
        "200 print(small, file=log)",
    ),
    "dump of 16 MiB / write to a file": (
        "1 tensortrace.dump('a', large)",
        "1 log.buffer.write(large)",
    ),
}


def seconds(target: Target, request: str, reader: int = 0) -> float:
    if reader:
        wait_until_idle(reader)
    return float(target.ask(request)[0])


def compare(label: str, target: Target, ours: str, peer: str, reader: int = 0) -> None:
    samples = interleave(
        5, ours=partial(seconds, target, ours, reader), peer=partial(seconds, target, peer, reader)
    )
    show(label, ratios(samples["ours"], samples["peer"]), "x")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Target(sys.executable, "-c", JOB, folder / "log", env=install(folder)) as target:
            compare(
                "dormant Python span / contextlib.nullcontext",
                target,
                "500000 with tensortrace.span('a'): pass",
                "500000 with contextlib.nullcontext('a'): pass",
            )
            with Tracer(
                target, "--values=all", "--buffer", "256M", stdout=subprocess.DEVNULL
            ) as tracer:
                for label, (ours, peer) in COMPARISONS.items():
                    compare(label, target, ours, peer, reader=tracer.pid)
                assert tracer.stop().lost == 0


if __name__ == "__main__":
    main()
