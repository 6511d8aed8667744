"""What `profile` costs, beside py-spy and torch.profiler, and how soon `where` answers.

A few per cent is less than a machine drifts, so twin jobs take short turns, one of them profiled,
and then swap. Times are summed over a run, so that the windows in which operations are probed count
in full. The profiler's own processor time is then measured on a job that never pauses, and added.
"""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from math import sqrt
from pathlib import Path
from typing import Any

import installs
import pytorch
from figures import show
from harness import Target, Tracer, run
from tracers import cpu_seconds, peak_mib, stop_whole

JOB = Path(__file__).with_name("profile_job.py")
STEPS_IN_A_TURN = {"resnet": 4, "decoding": 1, "training": 5}
RUN_SECONDS, SETTLING_SECONDS = 15, 2
SWAPS, PEER_SWAPS = 4, 1

Profiler = Callable[[Any], AbstractContextManager[int]]


def start(workload: str) -> Any:
    python, _ = pytorch.pypi()
    env = {"PYTHONPATH": str(pytorch.JOBS), "KINETO_LOG_LEVEL": "6"}
    env |= {
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": f"{installs.CACHE}/torch-bytecode",
    }
    job = Target(python, JOB, workload, env=env)
    job.steps = STEPS_IN_A_TURN[workload]
    return job


def turn(job: Any, way: str = "plain") -> float:
    return float(job.ask(f"{job.steps} {way}")[-1])


def keep_busy(job: Any, seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        turn(job)


@contextmanager
def tensortrace(job: Any) -> Iterator[int]:
    with Tracer(job, command=["profile"]) as tracer:
        yield tracer.pid
        assert stop_whole(tracer)


@contextmanager
def py_spy(job: Any) -> Iterator[int]:
    command = [installs.venv("py-spy", "py-spy==0.4.1") / "bin/py-spy", "record", "--native"]
    command += ["--idle", "--rate", "99", "--pid", str(job.pid), "-f", "raw", "-o", os.devnull]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as spy:
        yield spy.pid
        assert spy.poll() is None
        spy.send_signal(signal.SIGINT)


def take_turns(profiled: Any, plain: Any, way: str = "plain") -> float:
    end, sums = time.monotonic() + RUN_SECONDS, [0.0, 0.0]
    while time.monotonic() < end:
        sums = [sums[0] + turn(profiled, way), sums[1] + turn(plain)]
    return sums[0] / sums[1]


def slowdown(profiler: Profiler, twins: list[Any]) -> float:
    halves = []
    for profiled, plain in twins, twins[::-1]:
        with profiler(profiled):
            keep_busy(profiled, SETTLING_SECONDS)
            halves.append(take_turns(profiled, plain))
    return sqrt(halves[0] * halves[1])


def own_cost(profiler: Profiler, job: Any) -> tuple[float, float, float]:
    """Processor seconds for its start, its share of a core after that, and its memory."""
    with profiler(job) as pid:
        keep_busy(job, SETTLING_SECONDS)
        first, since = cpu_seconds(pid), time.monotonic()
        keep_busy(job, RUN_SECONDS)
        return first, (cpu_seconds(pid) - first) / (time.monotonic() - since), peak_mib(pid)


def compare(label: str, profiler: Profiler, twins: list[Any], swaps: int, target: float) -> None:
    slowdowns = [slowdown(profiler, twins) for _ in range(swaps)]
    starting, share, memory = own_cost(profiler, twins[0])
    show(
        f"  {label} / plain, its own CPU included",
        [each + share for each in slowdowns],
        "x",
        target,
    )
    show("    of that, its own CPU", [100 * share], "%")
    show("    and once, for its start", [starting], "s")
    show("    memory", [memory], "MiB", 100 if target else 0)


def time_where(job: Any) -> float:
    job.send(f"{4 * job.steps} plain")
    start = time.perf_counter()
    assert run("where", "-p", job.pid).returncode == 0
    seconds = time.perf_counter() - start
    job.lines.until("done")
    return seconds


def main() -> None:
    for workload in STEPS_IN_A_TURN:
        with start(workload) as first, start(workload) as second:
            twins = [first, second]
            show(f"PyTorch, {workload}", [1000 * turn(first) / first.steps for _ in range(9)], "ms")
            compare("profile", tensortrace, twins, SWAPS, 1.02)
            compare("py-spy --native", py_spy, twins, PEER_SWAPS, 0)
            halves = take_turns(first, second, "profiled"), take_turns(second, first, "profiled")
            show("  torch.profiler / plain", [sqrt(halves[0] * halves[1])], "x")
            show("  where, from start to exit", [time_where(first) for _ in range(9)], "s", 1)


if __name__ == "__main__":
    main()
