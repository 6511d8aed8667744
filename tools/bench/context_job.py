"""Usage: context_job.py MARKS_LIBRARY. Answers each line with the nanoseconds that a tiny BLAS call
takes, 30 frames down, inside nine modules."""

import ctypes
import sys
import time
import traceback

from module import Module

CALLS, FRAMES = 10_000, 30
multiply = ctypes.CDLL(sys.argv[1]).multiply


def measure() -> None:
    assert len(traceback.extract_stack()) == FRAMES
    multiply(1)
    start = time.perf_counter_ns()
    for _ in range(CALLS):
        multiply(1)
    print((time.perf_counter_ns() - start) / CALLS, "done", sep="\n", flush=True)


def main() -> None:
    model = Module(measure)
    for _ in range(8):
        model = Module(int, child=model)
    print("ready", flush=True)
    for _ in sys.stdin:
        model()


main()
