"""`diff` on real jobs. The changes are so large, and the limit so wide, that load cannot matter."""

import json
import os
import subprocess
from contextlib import ExitStack, contextmanager

import pytest
import pytorch
from captures import record
from harness import run

TRAIN = "steps.train(100, 512)"
SOURCE = pytorch.JOBS / "steps.py"


@pytest.fixture(scope="module")
def job():
    with pytorch.start("pypi") as job:
        job.ask("torch.set_num_threads(1), steps.train(3, 512), steps.serve(3, 512)")
        yield job


@pytest.fixture(scope="module")
def capture(job, tmp_path_factory):
    return lambda request, *options: record(
        job, request, tmp_path_factory.mktemp("diff") / "run.tt", *options
    )


@pytest.fixture(scope="module")
def training(capture):
    return capture(TRAIN)


@pytest.fixture(scope="module")
def serving(capture):
    return capture("steps.serve(100, 512)")


def diff(old, new):
    result = run("diff", old, new, "--fail-over", "200%", "-f", "json")
    return result, json.loads(result.stdout)


def check_blamed(old, new, name, comment):
    result, table = diff(old, new)
    number = 1 + [line.endswith(comment) for line in SOURCE.read_text().splitlines()].index(True)
    assert result.returncode == 1, table["steps"]
    assert (table["rows"][0]["name"], table["rows"][0]["line"]) == (name, f"{SOURCE}:{number}")
    assert result.stderr.endswith(f" {name} at {SOURCE}:{number}\n")


@contextmanager
def neighbours(job, count):
    """Busy processes on the one core that the job is left with."""
    cores = os.sched_getaffinity(job.pid)
    with ExitStack() as stack:
        stack.callback(os.sched_setaffinity, job.pid, cores)
        os.sched_setaffinity(job.pid, {max(cores)})
        for _ in range(count):
            process = stack.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            stack.callback(process.kill)
            os.sched_setaffinity(process.pid, {max(cores)})
        yield


def test_unchanged_code_passes(capture, training):
    result, table = diff(training, capture("steps.train(60, 512)"))
    assert result.returncode == 0, result.stderr
    assert (table["steps"]["old_count"], table["steps"]["new_count"]) == (98, 58)


def test_slower_python_fails(capture, training):
    check_blamed(training, capture("steps.train(20, 512, busy=8_000_000)"), "[python]", "# busy")


def test_a_sleep_in_training_fails(capture, training):
    check_blamed(training, capture("steps.train(20, 512, asleep=0.1)"), "[blocked]", "# asleep")


def test_a_busy_neighbour_blames_no_operation(job, capture, training):
    with neighbours(job, 5):
        crowded = capture("steps.train(60, 512)")
    result, table = diff(training, crowded)
    assert result.returncode == 0, result.stderr
    assert table["new_ns"] > 2 * table["new_cpu_ns"]
    assert table["steps"]["new_preempted_ns"] > table["steps"]["new_cpu_ns"]


def test_an_idle_server_passes(capture, serving):
    result, table = diff(serving, capture("steps.serve(40, 512, idle=0.05)"))
    assert result.returncode == 0, result.stderr
    assert table["steps"]["new_idle_ns"] > table["steps"]["new_ns"]


def test_work_between_calls_fails(capture, serving):
    slower = capture("steps.serve(20, 512, busy=4_000_000, idle=0.02)")
    check_blamed(serving, slower, "[python]", "# between calls")
