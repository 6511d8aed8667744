"""Running `profile` and `where`, and reading what they give."""

import json
import os
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from harness import PATIENCE, PROGRAMS, Target, run, trace, wait_until

JOB = PROGRAMS / "sampled_job.py"


def start(*wrapper):
    return Target(*wrapper, "/usr/bin/python3", JOB)


def line_of(mark, path=JOB):
    """FILE:LINE of the line that ends in this comment."""
    lines = path.read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if line.endswith(f"# {mark}")]
    return f"{path}:{number}"


def profile(job, request, *options, **settings):
    """The profile's JSON, with the job's last answer under `answer`."""
    result = trace(job, request, "-f", "json", *options, command=["profile"], **settings)
    return json.loads(result.output) | {"answer": json.loads(result.answer[-1])}


def shares(seconds):
    return {name: amount / sum(seconds.values()) for name, amount in seconds.items()}


def sum_by(rows, key):
    sums = Counter()
    for row in rows:
        sums[key(row)] += row["wall_ns"]
    return sums


def advice_of(found):
    """By kind. A busy machine starves any job, so that kind is tested on its own."""
    return {each["kind"]: each for each in found["advice"] if each["kind"] != "starved"}


def where(job, *options, **settings):
    result = run("where", "-p", job.pid, "-f", "json", *options, **settings)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["threads"]


def thread_once(job, has_arrived):
    """A thread as `where` shows it, once one has got there."""
    deadline = time.monotonic() + PATIENCE
    while not (arrived := [thread for thread in where(job) if has_arrived(thread)]):
        assert time.monotonic() < deadline, where(job)
    return arrived[0]


@contextmanager
def cpu_group(name, has_quota=False, is_favoured=False):
    """In whichever version of the hierarchy has the controller. The quota is a fifth of a core, and
    a favoured group hardly notices other processes."""
    old = Path("/sys/fs/cgroup/cpu")
    group = (old if old.exists() else old.parent) / f"tensortrace-{name}-{os.getpid()}"
    if not old.exists():
        (group.parent / "cgroup.subtree_control").write_text("+cpu")
    group.mkdir()
    try:
        if has_quota:
            (group / ("cpu.cfs_quota_us" if old.exists() else "cpu.max")).write_text("20000")
        if is_favoured:
            (group / ("cpu.shares" if old.exists() else "cpu.weight")).write_text("10000")
        yield group
    finally:
        wait_until(lambda: not (group / "cgroup.procs").read_text())
        group.rmdir()
