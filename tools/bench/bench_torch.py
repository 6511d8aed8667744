"""What tracing costs stock PyTorch, beside torch.profiler, and what libtorch costs the tracer."""

import json
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import installs
import pytorch
from figures import added_ratios, interleave, ratios, show
from harness import TRACER, Target, Tracer
from python_package import install
from tracers import peak_mib, stop_whole

ROUNDS, STARTS = 13, 15
JOB = Path(__file__).with_name("torch_job.py")
TORCH = "-r", "torch"
NO_BRIDGE = {"TENSORTRACE_NO_TORCH_BRIDGE": "1"}
Samples = dict[str, list[dict[str, float]]]


def ask(job: Any, request: str = "plain") -> dict[str, float]:
    return dict(json.loads(job.ask(request)[-1]))


def traced(job: Any, *options: str, bridged: bool = False) -> dict[str, float]:
    with Tracer(job, *options, env=None if bridged else NO_BRIDGE) as tracer:
        sample = ask(job) | {"memory": peak_mib(tracer.pid)}
        start = time.perf_counter()
        assert stop_whole(tracer)
    assert ("through its bridge" in " ".join(tracer.messages)) == bridged
    return sample | {"exit": time.perf_counter() - start}


def first_line(job: Any) -> float:
    start = time.perf_counter()
    command = [TRACER, "-p", str(job.pid), "--count", "1"]
    env = os.environ | NO_BRIDGE
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as tracer:
        assert tracer.stdout and tracer.stdout.readline().startswith(b"tensortrace,pid")
        assert tracer.stdout.readline().startswith(b"tensortrace,%d," % job.pid)
        return time.perf_counter() - start


def column(samples: Samples, way: str, key: str) -> list[float]:
    return [sample[key] for sample in samples[way]]


def show_workload(samples: Samples, key: str, title: str) -> None:
    seconds = {way: column(samples, way, key) for way in samples}
    untraced = seconds["untraced"]
    show(f"PyTorch, {title}, untraced", [1000 * each for each in untraced], "ms")
    show("  adapters / untraced, none lost", ratios(seconds["all"], untraced), "x")
    show("  bridge / untraced, none lost", ratios(seconds["bridge"], untraced), "x")
    show("  -c convolution,matmul / untraced", ratios(seconds["some"], untraced), "x")
    show("  torch.profiler / untraced", ratios(seconds["profiler"], untraced), "x")
    for label, way, target in (
        ("adapters", "all", 0),
        ("bridge", "bridge", 0.5),
        ("bridge, --depth all", "inner", 0),
        ("bridge, oneDNN and BLAS", "mixed", 0),
    ):
        shares = added_ratios(seconds[way], seconds["profiler"], untraced)
        show(f"  time added, {label} / torch.profiler", shares, "x", target)


def start(folder: Path, job: Path = JOB) -> Any:
    python, _ = pytorch.pypi()
    variables = {
        "PYTHONPATH": f"{pytorch.JOBS}:{install(folder)['PYTHONPATH']}",
        "XDG_CACHE_HOME": str(installs.CACHE / "torch-bridge"),
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": os.fspath(installs.CACHE / "torch-bytecode"),
        "KINETO_LOG_LEVEL": "6",
    }
    return Target(python, job, env=variables)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, start(Path(folder)) as job:
        ask(job, "profiled")
        samples = interleave(
            ROUNDS,
            untraced=partial(ask, job),
            all=partial(traced, job),
            bridge=partial(traced, job, *TORCH, bridged=True),
            inner=partial(traced, job, *TORCH, "--depth", "all", bridged=True),
            mixed=partial(traced, job, bridged=True),
            some=partial(traced, job, *TORCH, "-c", "convolution,matmul"),
            profiler=partial(ask, job, "profiled"),
        )
        job.send("plain\n" * 1000)
        starts = [first_line(job) for _ in range(STARTS)]
    show("Start to first line on a busy libtorch", starts, "s", 1)
    show("  Ctrl-C to exit", column(samples, "all", "exit"), "s", 0.5)
    show("  the tracer's memory", column(samples, "all", "memory"), "MiB", 48)
    show_workload(samples, "tiny", "200 tiny operations")
    show_workload(samples, "token", "one token of distilgpt2")
    show_workload(samples, "narrow", "one token of the same graph at width 48")


if __name__ == "__main__":
    main()
