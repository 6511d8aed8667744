"""gdb and the tracer on one job, in either order."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import installs
import pytest
from harness import (
    PATIENCE,
    PROGRAMS,
    TRACER,
    Lines,
    Target,
    Tracer,
    build,
    thread_states,
    wait_until,
)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """It has a dynamic linker of its own, in which no other tracer has probes."""
    installs.apt("gdb")
    folder = tmp_path_factory.mktemp("debugged")
    linker = shutil.copy("/lib64/ld-linux-x86-64.so.2", folder)
    return build(PROGRAMS / "instrumented.c", folder / "job", f"-Wl,--dynamic-linker={linker}")


@contextmanager
def debugged(pid):
    command = ["gdb", "-q", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-p", str(pid)]
    command += ["-ex", r"echo attached\n", "-ex", "continue", "-ex", "detach"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    gdb = subprocess.Popen(command, text=True, **pipes)
    try:
        Lines(gdb.stdout).until("attached")
        wait_until(lambda: thread_states(pid) == {"S"})
        yield
        os.kill(pid, signal.SIGINT)  # gdb takes it, and detaches
        assert gdb.wait(PATIENCE) == 0
    finally:
        gdb.kill()


def test_gdb_comes_during_a_trace_and_leaves_after_it(program, plug_in):
    with Target(program, env=plug_in) as job, Tracer(job) as tracer:
        with debugged(job.pid):
            tracer.stop()
        job.ask("plug_in 1")
        assert job.finish() == 0


@pytest.mark.parametrize("gdb_stays", [True, False])
def test_a_later_library_is_traced_if_gdb_came_first(program, plug_in, gdb_stays):
    def load_and_await():
        job.ask("plug_in 0")
        wait_until(lambda: b"a plug-in.so" in tracer.written())

    with Target(program, env=plug_in) as job:
        with debugged(job.pid):
            tracer = Tracer(job, "-n", "guest")
            if gdb_stays:
                load_and_await()
        with tracer:
            load_and_await()
            job.ask("plug_in 2")
            assert [row["operation"] for row in tracer.stop().rows] == ["gap", "exec", "exec"]
        assert job.finish() == 0


def test_gdb_can_attach_to_a_command(program, plug_in, tmp_path):
    with Target(TRACER, "-o", tmp_path / "out", "--", program, env=plug_in) as tracer:
        children = Path(f"/proc/{tracer.pid}/task").glob("*/children")
        (pid,) = (int(word) for each in children for word in each.read_text().split())
        with debugged(pid):
            tracer.ask("example 2")
        tracer.ask("plug_in 1")
        assert tracer.finish() == 0
    output = (tmp_path / "out").read_text()
    assert [output.count(f",{name},") for name in ("fc1", "constructor", "gap")] == [2, 1, 0]
