"""How a trace starts and ends, and which processes and libraries it covers."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import PATIENCE, TRACER, Lines, Target, Trace, Tracer, frozen, run, trace, wait_until

NOBODY = {"SUDO_UID": "65534", "SUDO_GID": "65534"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_trace_with_the_ring_drained(myrt, number):
    with Tracer(myrt) as tracer:
        myrt.ask("example 5000")
        tracer.process.send_signal(number)
        result = tracer.wait()
    assert (len(result.rows), result.lost, result.status) == (5000, 0, 0)
    assert myrt.ask("gates") == ["0"]


def test_a_signal_that_is_repeated_at_once_loses_nothing(myrt):
    with Tracer(myrt, "-s") as tracer:
        myrt.ask("example 5")
        tracer.process.send_signal(signal.SIGTERM)
        time.sleep(0.02)
        result = tracer.stop()
    assert (result.status, result.shown) == (0, 5)
    assert "fc1" in result.lines[1]


def test_a_later_signal_gives_up_a_blocked_output(myrt):
    with Tracer(myrt, stdout=subprocess.PIPE) as tracer:
        myrt.ask("example 20000")
        wait_until(lambda: tracer.process.terminate() or tracer.process.poll() is not None)
        assert tracer.process.returncode == 1
    assert myrt.ask("gates") == ["0"]


def test_a_summary_does_not_wait_for_the_command(instrumented):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    command = [TRACER, "-s", "--count", "2", "--", instrumented]
    tracer = subprocess.Popen(command, text=True, **pipes)
    with tracer.stdin:
        print("example 2", file=tracer.stdin, flush=True)
        Lines(tracer.stdout).until("time:")
        print("quit 7", file=tracer.stdin)
    assert tracer.wait(PATIENCE) == 7


def test_the_end_of_the_last_target_ends_the_trace(myrt, instrumented):
    with Target(instrumented) as other, Tracer(myrt, other.pid) as tracer:
        myrt.ask("example 2")
        myrt.finish()
        other.ask("example 3")
        other.finish()
        result = tracer.wait()
    assert [int(row["pid"]) for row in result.rows] == 2 * [myrt.pid] + 3 * [other.pid]
    assert result.status == 0


def test_a_duration_ends_the_trace(myrt):
    assert Trace.of(run("-p", myrt.pid, "-d", "0.1")).status == 0


@pytest.mark.parametrize("busy", [True, False])
def test_a_closed_pipe_ends_the_trace(myrt, busy):
    with Tracer(myrt, stdout=subprocess.PIPE) as tracer:
        tracer.process.stdout.readline()
        tracer.process.stdout.close()
        myrt.ask(f"example {1000 * busy}")
        assert tracer.wait().status == 0


def test_a_line_arrives_while_the_trace_runs(myrt):
    with Tracer(myrt) as tracer:
        myrt.ask("example 1")
        wait_until(lambda: b"fc1" in tracer.written())


def reader_sleeps(tracer):
    threads = (path.read_text() for path in Path(f"/proc/{tracer.pid}/task").glob("*/status"))
    found = (re.match(r"Name:\treader$.*^voluntary\S+\t(\d+)", t, re.M | re.S) for t in threads)
    return sum(int(match[1]) for match in found if match)


def test_the_reader_wakes_seldom_unless_someone_waits_for_its_events(myrt, tmp_path):
    with (
        Tracer(myrt, stdout=subprocess.PIPE) as pipe,
        Tracer(myrt, "--count", "9") as counting,
        Tracer(myrt) as file,
        Tracer(myrt, "-s", stdout=subprocess.PIPE) as summary,
        Tracer(myrt, "-o", tmp_path / "capture", command=["record"]) as capture,
    ):
        before = {each: reader_sleeps(each) for each in (pipe, counting, file, summary, capture)}

        def since(tracer):
            return reader_sleeps(tracer) - before[tracer]

        wait_until(lambda: min(since(pipe), since(counting)) >= 50)
        assert all(0 < since(each) < 25 for each in (file, summary, capture))


def test_a_killed_tracer_leaves_the_target_dormant(myrt):
    with Tracer(myrt) as tracer:
        assert myrt.ask("gates") != ["0"]
        tracer.process.kill()
    wait_until(lambda: myrt.ask("gates") == ["0"])


def test_another_process_of_the_same_program_stays_dormant(myrt, instrumented):
    with Tracer(myrt), Target(instrumented) as other:
        assert other.ask("gates") == ["0"]


@pytest.mark.parametrize(("request_", "emitted"), [("threads 2000", 32000), ("batched 999", 4995)])
@pytest.mark.parametrize("options", [(), ("--unfinished",)])
def test_shown_and_lost_add_up(myrt, request_, emitted, options):
    with Tracer(myrt, "--buffer", "16K", "-f", "json", *options) as tracer:
        with frozen(tracer.pid):
            myrt.ask(request_)
        wait_until(lambda: b'"lost"' in tracer.written())
        myrt.ask("example 1")
        result = tracer.stop()
    assert result.lost > 0
    assert result.shown + result.lost == emitted + 1
    assert sum(event.get("count", 0) for event in result.events) == result.lost
    assert [event["kind"] for event in (result.events[0], result.events[-1])] == ["exec", "exec"]


def test_a_full_disk_is_a_failure(myrt):
    result = Trace.of(run("-p", myrt.pid, "-o", "/dev/full"))
    assert result.status == 1
    assert "cannot write /dev/full: No space left on device" in result.messages[-2]


def test_output_replaces_a_file_only_once_tracing_starts(myrt, tmp_path):
    path = tmp_path / "out.csv"
    path.write_text(1000 * "precious\n")
    assert run("-p", 2**22 + 1, "-o", path).returncode == 1
    assert path.read_text() == 1000 * "precious\n"
    assert trace(myrt, "example 1", "-o", path).output == b""
    assert len(path.read_text().splitlines()) == 2


def test_a_library_loaded_later_is_traced_after_a_marked_gap(myrt):
    with Tracer(myrt, "-f", "json", "-n", "guest", "-n", "host") as tracer:
        myrt.ask("plug_in 0")
        wait_until(lambda: b'"gap"' in tracer.written())
        myrt.ask("plug_in 1")
        events = tracer.stop().events
    (gap,) = (event for event in events if event["kind"] == "gap")
    guest, host = events[-2:]
    assert gap["name"].endswith("/a plug-in.so")
    assert (guest["runtime"], guest["depth"], guest["parent_id"]) == ("plug-in", 0, host["id"])


def test_wait_and_runtime_select_a_library_still_to_come(myrt):
    with Tracer(myrt, "--wait", "-r", "Plug-In", "-n", "guest", "-n", "host") as tracer:
        myrt.ask("plug_in 0")
        wait_until(lambda: b",gap," in tracer.written())
        myrt.ask("plug_in 2")
        assert [row["name"] for row in tracer.stop().rows[1:]] == 2 * ["guest"]


def test_children_are_traced_only_when_followed(myrt):
    assert trace(myrt, "child 3").rows == []
    with Tracer(myrt, "-F") as tracer:
        (pid,) = myrt.ask("worker")
        wait_until(lambda: f"tensortrace,{pid},{pid},0,myrt,exec".encode() in tracer.written())
        assert tracer.stop().rows[0]["operation"] == "gap"


def test_a_command_is_traced_whole_and_gives_its_status(instrumented, plug_in, tmp_path):
    command = ["sh", "-c", '"$0"; exit $?', instrumented]
    requests = "plug_in 1\nchild 2\nthreads 1\nquit 7\n"
    result = run("-o", tmp_path / "out", "--", *command, input=requests, env=os.environ | plug_in)
    assert (result.returncode, result.stdout) == (7, "ready\n" + 3 * "done\n")
    rows = Trace((tmp_path / "out").read_bytes(), result.stderr.splitlines(), 7).rows
    assert [row["name"] for row in rows[:5]] == ["constructor", "guest", "host", "fc1", "fc1"]
    assert rows[3]["pid"] != rows[0]["pid"]
    assert len(rows) == 5 + 16


def test_a_command_gets_its_signals_as_usual():
    assert run("--", "sh", "-c", "kill -TERM $$").returncode == 128 + signal.SIGTERM
    assert run("--", "sh", "-c", "trap 'echo got' URG; kill -URG $$").stdout.endswith("got\n")
    assert "SigBlk:\t0000000000000000" in run("--", "cat", "/proc/self/status").stdout


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_command_outlives_its_tracer(instrumented, plug_in, number):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    command = [TRACER, "-o", os.devnull, "--", instrumented]
    tracer = subprocess.Popen(command, text=True, env=os.environ | plug_in, **pipes)
    lines = Lines(tracer.stdout)
    lines.until("ready")
    tracer.send_signal(number)
    tracer.wait(PATIENCE)
    with tracer.stdin:
        tracer.stdin.write("plug_in 1\ngates\n")
    assert lines.until(None) == ["done", "0", "done"]


def test_under_sudo_the_command_and_the_output_belong_to_the_user(tmp_path):
    result = run("--", "sh", "-c", "id -u; id -G; echo $USER", env=os.environ | NOBODY, cwd="/")
    assert result.stdout.split()[-3:] == ["65534", "65534", "nobody"]

    private = tmp_path / "private"
    private.write_text("root's")
    public = Path("/tmp") / f"tensortrace-test-{os.getpid()}"
    try:
        public.symlink_to(private)
        assert run("-o", public, "--", "true", env=os.environ | NOBODY).returncode == 1
        assert private.read_text() == "root's"
        public.unlink()
        assert run("-o", public, "--", "true", env=os.environ | NOBODY).returncode == 0
        assert public.stat().st_uid == 65534
    finally:
        public.unlink()
