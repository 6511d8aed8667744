"""What tracing costs stock PyTorch, beside torch.profiler, and how soon the first line comes."""

import json
import subprocess
import time
from functools import partial

import pytorch
from figures import interleave, ratios, show
from harness import TRACER, Target, Tracer

ROUNDS = 9
SECONDS_A_SAMPLE = 1.0


def ask(job: Target, request: str) -> float:
    return float(json.loads(job.ask(request)[-1]))


def traced(job: Target, request: str, *options: str) -> float:
    with Tracer(job, *options) as tracer:
        seconds = ask(job, request)
        result = tracer.stop()
    assert result.shown and not result.lost, result.messages
    return seconds


def slowdown(job: Target, model: str, mode: str, batch: int, target: float = 0) -> None:
    step = f"step({model!r}, {mode!r}, {batch})"
    count = max(3, round(SECONDS_A_SAMPLE / ask(job, f"seconds({step}, 3)")))
    request = f"seconds({step}, {count})"
    samples = interleave(
        ROUNDS,
        untraced=partial(ask, job, request),
        lines=partial(traced, job, request),
        selected=partial(traced, job, request, "-r", "torch", "-c", "convolution,matmul"),
        profiler=partial(ask, job, f"profiled_seconds({step}, {count})"),
    )
    title = f"{model} {mode}, batch {batch}"
    show(f"{title}: untraced", [1000 * seconds for seconds in samples["untraced"]], "ms")
    for label, name, most in [
        ("traced", "lines", target),
        ("convolution and matmul", "selected", 0),
        ("torch.profiler", "profiler", 0),
    ]:
        show(f"{title}: {label}", ratios(samples[name], samples["untraced"]), "x", most)


def first_line(job: Target) -> float:
    start = time.perf_counter()
    command = [TRACER, "-p", str(job.pid), "--count", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as tracer:
        assert tracer.stdout and tracer.stdout.readline().startswith(b"tensortrace,pid")
        assert tracer.stdout.readline().startswith(b"tensortrace,%d," % job.pid)
        return time.perf_counter() - start


def main() -> None:
    with pytorch.start("pypi") as job:
        slowdown(job, "resnet18", "infer", 1, target=1.05)
        slowdown(job, "resnet18", "infer", 8, target=1.05)
        slowdown(job, "resnet18", "train", 8, target=1.05)
        slowdown(job, "distilgpt2", "infer", 1)
        job.ask("(throwers := Throwers(1))")
        show("first line from a running PyTorch", [first_line(job) for _ in range(ROUNDS)], "s", 1)


if __name__ == "__main__":
    main()
