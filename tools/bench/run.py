"""Names the machine, then runs each benchmark given, whether or not those before it failed."""

import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

FOLDER = Path(__file__).parent


def machine() -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    cores, load = len(os.sched_getaffinity(0)), os.getloadavg()[0]
    return f"{model}, {cores} cores, Linux {platform.release()}, load {load:.1f}"


def passes(name: str) -> bool:
    print(f"\n== {name}")
    start = time.monotonic()
    status = subprocess.call([sys.executable, "-u", FOLDER / f"bench_{name}.py"])
    print(f"== {name} {'FAILED after' if status else 'took'} {time.monotonic() - start:.0f} s")
    return not status


def main(names: list[str]) -> None:
    known = sorted(path.stem.removeprefix("bench_") for path in FOLDER.glob("bench_*.py"))
    if unknown := [name for name in names if name not in known]:
        sys.exit(f"no benchmark is named {unknown[0]}; choose from {' '.join(known)}")
    print(machine())
    print("Each figure is a median, with its quartiles and the number of rounds.")
    if failed := [name for name in names if not passes(name)]:
        sys.exit(f"failed: {' '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
