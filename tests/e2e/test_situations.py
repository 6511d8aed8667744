"""Targets in containers and other awkward places, and tracers that die."""

import os
import random
import shutil
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from control import held_ids, loaded_ids
from harness import (
    PATIENCE,
    PROGRAMS,
    TRACER,
    Lines,
    Target,
    Trace,
    Tracer,
    build,
    trace,
    wait_until,
)


def only_child(pid):
    return SimpleNamespace(pid=int(Path(f"/proc/{pid}/task/{pid}/children").read_text()))


def test_a_target_in_a_container_on_overlayfs(instrumented, tmp_path):
    script = """mount -t tmpfs none "$1" && cd "$1" && mkdir lower upper work merged &&
        cp "$2" "lower/a job" &&
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none merged &&
        exec "merged/a job" """
    container = ["unshare", "--mount", "--pid", "--kill-child", "sh", "-c", script, "sh"]
    with Target(*container, tmp_path, instrumented) as target:
        job = only_child(target.pid)
        with Tracer(job) as tracer:
            target.ask("example 2")
            rows = tracer.stop().rows
    assert [(row["name"], int(row["pid"])) for row in rows] == 2 * [("fc1", job.pid)]


def test_a_tracer_in_a_pid_namespace_shows_its_own_pids(instrumented):
    command = [
        "unshare",
        "--pid",
        "--fork",
        "--mount-proc",
        TRACER,
        "-f",
        "json",
        "-o",
        "/dev/fd/2",
    ]
    options = {"input": "threads 1\n", "capture_output": True, "text": True, "timeout": PATIENCE}
    lines = subprocess.run(
        [*command, "--", instrumented], check=True, **options
    ).stderr.splitlines()
    result = Trace("\n".join(lines[1:-1]).encode(), lines, 0)
    assert {event["pid"] for event in result.events} == {int(lines[0].split()[-1])}
    steps = [event for event in result.events if event["name"] == "step"]
    assert [event["tid"] for event in steps] == [event["attributes"]["tid"] for event in steps]
    assert len(steps) == 8


@pytest.mark.parametrize("replacement", [None, "/bin/true"])
def test_a_file_deleted_or_replaced_after_it_was_mapped(instrumented, tmp_path, replacement):
    copy = Path(shutil.copy(instrumented, tmp_path))
    with Target(copy) as target:
        copy.unlink()
        if replacement:
            shutil.copy(replacement, copy)
        assert trace(target, "example 3").shown == 3


@pytest.mark.parametrize("static", [False, True])
def test_a_target_that_calls_exec(instrumented, tmp_path, static):
    if static:
        source = PROGRAMS / "instrumented.c"
        instrumented = build(source, tmp_path / "static", "-static", "-Wl,--no-warnings")
    script = 'echo ready; read line; exec "$0"'
    with Target("sh", "-c", script, instrumented) as target, Tracer(target, "--wait") as tracer:
        target.send("go")
        wait_until(lambda: b",gap," in tracer.written())
        target.ask("example 2")
        assert [row["operation"] for row in tracer.stop().rows] == ["gap", "exec", "exec"]


def test_a_child_forked_with_the_probes_in_place_outlives_them(myrt):
    with Tracer(myrt) as tracer:
        myrt.ask("example 10")
        child = SimpleNamespace(pid=int(myrt.ask("worker")[0]))
        assert tracer.stop().shown == 10
    with Tracer(child, "--count", 3) as tracer:
        assert [row["name"] for row in tracer.wait().rows] == 3 * ["worker"]


def test_tracers_killed_at_random_leave_no_trace(myrt, tmp_path):
    """The targets work all the while, and a tracer dies anywhere from its start to its tracing."""
    chance, ids = random.Random(1), {"prog": set(), "map": set(), "link": set()}

    def kill(tracer):
        for kind, seen in ids.items():
            seen |= held_ids(tracer, kind)
        tracer.kill()

    with Target(build(PROGRAMS / "leaves.c", tmp_path / "leaves")) as leaves, ExitStack() as dying:
        start = time.monotonic()
        with Tracer(myrt, leaves.pid) as first:
            lifetime = min(1.3 * (time.monotonic() - start), 0.3)
            kill(first.process)
        command = [TRACER, "-p", f"{myrt.pid},{leaves.pid}", "-o", os.devnull]
        for _ in range(200):
            # Waiting for each to end would take the kernel a tenth of a second for every link.
            tracer = dying.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            dying.callback(tracer.kill)
            deadline = time.monotonic() + chance.uniform(0, lifetime)
            while time.monotonic() < deadline:
                assert leaves.ask("adapter 20") == leaves.ask("compiled 20") == ["0"]
            myrt.send("example 2000")
            leaves.send("adapter 500")
            kill(tracer)
            assert myrt.lines.until("done") + leaves.lines.until("done") == ["done", "0", "done"]
    wait_until(lambda: myrt.ask("gates") == ["0"])
    wait_until(lambda: "\nState:\tS" in Path(f"/proc/{myrt.pid}/status").read_text())
    assert all(ids.values())
    wait_until(lambda: not any(seen & loaded_ids(kind) for kind, seen in ids.items()))
    assert trace(myrt, "example 3").shown == 3


def test_a_command_survives_its_tracer_being_killed_at_random(instrumented, plug_in):
    """The command keeps stopping for the tracer, at each fork, exec and library."""
    script = 'echo begun; for _ in 1 2 3 4 5 6; do printf "plug_in 1\\nchild 9\\n" | "$0"; done'
    command = [TRACER, "-o", os.devnull, "--", "sh", "-c", script, instrumented]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    chance = random.Random(1)
    for _ in range(20):
        tracer = subprocess.Popen(command, env=os.environ | plug_in, **options)
        lines = Lines(tracer.stdout)
        lines.until("begun")
        time.sleep(chance.uniform(0, 0.1))
        tracer.kill()
        assert lines.until(None) == 6 * ["ready", "done", "done"]
        tracer.wait()
