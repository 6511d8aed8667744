"""Does `profile` grow? It follows a training job for ten minutes, or for $SOAK_SECONDS. The page
keeps every stack, so it is measured beside the text."""

import os
from contextlib import ExitStack

from bench_profile import keep_busy, start
from bench_soak import READINGS, SECONDS
from figures import show
from harness import Tracer
from tracers import peak_mib, stop_whole


def main() -> None:
    with start("training") as job, ExitStack() as stack:
        tracers = {
            name: stack.enter_context(
                Tracer(job, "-f", name, "-o", os.devnull, command=["profile"])
            )
            for name in ("text", "html")
        }
        readings: dict[str, list[float]] = {name: [] for name in tracers}
        for _ in range(READINGS):
            keep_busy(job, SECONDS / READINGS)
            for name, tracer in tracers.items():
                readings[name].append(peak_mib(tracer.pid))
        for name, mib in readings.items():
            assert stop_whole(tracers[name])
            print(f"{name}, MiB:", *(f"{each:.1f}" for each in mib))
            show("  memory at the end", mib[-1:], "MiB", 100)
            show("  that / at half time", [mib[-1] / mib[READINGS // 2 - 1]], "x", 1.05)


if __name__ == "__main__":
    main()
