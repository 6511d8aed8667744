"""PyTorch that is imported after the tracer attaches, and the workers of its DataLoader."""

import json
from collections import Counter

import pytest
import pytorch
from harness import Tracer, wait_until

RELU = "-r", "torch", "-n", "aten::relu", "-f", "json"


@pytest.fixture
def job():
    with pytorch.start("pypi", "loader.py") as started:
        yield started
        assert started.finish() == 0


def ask(job, request):
    return json.loads(job.ask(request)[-1])


def pids(result, kind):
    return Counter(event["pid"] for event in result.events if event["kind"] == kind)


def test_an_import_after_attaching_and_then_workers_that_are_followed(job):
    with Tracer(job, "--wait", "-F", *RELU) as tracer:
        job.ask("torch()")
        wait_until(lambda: b"libtorch_cpu.so" in tracer.written())
        job.ask("sample()")
        workers = [pid for pid, *_ in ask(job, "list(batches := loader(2))")]
        wait_until(lambda: tracer.written().count(b"libtorch_cpu.so") >= 3)
        (start_ns,) = job.ask("time.monotonic_ns()")
        job.ask("list(batches)")
        result = tracer.stop()
    assert pids(result, "gap").keys() >= {job.pid, *workers}
    assert pids(result, "exec")[job.pid] == 50
    later = [each for each in result.events if each["time_ns"] > int(start_ns)]
    assert Counter(each["pid"] for each in later) == dict.fromkeys(workers, 50)


def test_workers_that_are_not_followed_lose_their_breakpoints(job):
    job.ask("torch()")
    with Tracer(job, "-r", "torch", "-f", "json") as tracer:
        job.ask("list(batches := loader(2))")
        wait_until(lambda: [probed for _, probed, _ in ask(job, "list(batches)")] == [False, False])
        assert ask(job, "sample()")[1]
        result = tracer.stop()
    assert pids(result, "exec").keys() == {job.pid}
    assert sum(event["name"] == "aten::relu" for event in result.events) == 50
