"""A command behaves as it does untraced, and nothing of it is missed without a mark."""

import os
import signal
import time
from contextlib import contextmanager
from random import Random

import pytest
from harness import PROGRAMS, TRACER, Target, Trace, build, frozen, run, trace


@pytest.fixture(scope="module")
def sensitive(tmp_path_factory):
    return build(PROGRAMS / "sensitive.c", tmp_path_factory.mktemp("built") / "sensitive")


@pytest.fixture
def traced(tmp_path):
    """Runs a command to its end. What it printed is the trace's `answer`."""

    def run_traced(*command, requests="", **options):
        job = run("-o", tmp_path / "out", "--", *command, input=requests, **options)
        result = Trace((tmp_path / "out").read_bytes(), job.stderr.splitlines(), job.returncode)
        result.answer = [line for line in job.stdout.split() if line not in ("ready", "done")]
        return result

    return run_traced


def operations(result):
    return [row["operation"] for row in result.rows]


def test_an_ignored_signal_interrupts_no_system_call(traced, sensitive):
    assert traced(sensitive, requests="wait_through_signal 600\n").answer == ["0"]


def test_a_tracer_that_starts_with_sigchld_ignored(traced, sensitive):
    ignore = {"preexec_fn": lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)}
    assert operations(traced(sensitive, "work", **ignore)) == ["exec"]


def test_leak_sanitizer_can_stop_the_threads_of_a_command(traced, tmp_path):
    program = build(PROGRAMS / "sensitive.c", tmp_path / "job", "-fsanitize=address")
    result = traced(program, "work")
    assert (result.status, operations(result).count("exec")) == (0, 1)


@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_each_way_of_starting_a_process_is_traced_from_its_first_event(traced, tmp_path, flags):
    program = build(PROGRAMS / "sensitive.c", tmp_path / "job", *flags)
    result = traced(program, requests="run_itself\n")
    assert operations(result) == 6 * ["exec"]
    assert len({row["pid"] for row in result.rows}) == 6


def test_a_fork_that_a_signal_restarts_is_traced_from_its_first_event(traced, sensitive):
    assert operations(traced(sensitive, requests="fork_through_signals 60\n")) == 60 * ["exec"]


def test_a_worker_is_traced_after_its_launcher_has_ended(traced, sensitive):
    first = 'printf "work 2\\nwait_through_signal 2000\\nwork 1\\n" | "$0"'
    script = f'(sleep 0.3; {first}; echo work 2 | "$0"; true) & exit 5'
    result = traced("sh", "-c", script, sensitive)
    assert (result.status, operations(result)) == (5, 5 * ["exec"])
    assert "sh has ended; tracing the processes that it started" in result.messages[1]


def test_a_daemon_with_no_runtime_is_left_with_a_gap(traced):
    result = traced("sh", "-c", "sleep 600 <&- >&- 2>&- & echo $!")
    os.kill(int(result.answer[0]), signal.SIGKILL)
    columns = "pid", "operation", "name", "attributes"
    assert result.columns(*columns) == [(*result.answer, "gap", "not examined", "program:sleep")]


@contextmanager
def started(output, *command):
    """The pid is the tracer's, and requests go to the command."""
    with Target(TRACER, "-o", output, "--", *command) as tracer:
        yield tracer
        assert tracer.finish() == 0


def test_a_command_does_not_wait_for_a_stopped_tracer(sensitive, tmp_path):
    with started(tmp_path / "out", sensitive) as tracer:
        with frozen(tracer.pid):
            tracer.ask("run_itself")
        tracer.ask("work_in_child 2")
    rows = [line.split(",") for line in (tmp_path / "out").read_text().splitlines()[1:]]
    assert len({row[1] for row in rows if row[5] == "gap"}) >= 6
    assert [row[5] for row in rows[-2:]] == ["exec", "exec"]


@pytest.mark.parametrize(("rounds", "stop_again_for"), [(20, 0), (4, 0.3)])
def test_a_tracer_that_is_stopped_in_the_middle_of_a_hold_lets_go(
    sensitive, rounds, stop_again_for
):
    chance = Random(1)
    with started(os.devnull, sensitive) as tracer:
        for _ in range(rounds):
            tracer.send("run_itself")
            time.sleep(chance.uniform(0, 0.02))
            deadline = time.monotonic() + stop_again_for
            os.kill(tracer.pid, signal.SIGSTOP)
            while time.monotonic() < deadline:
                os.kill(tracer.pid, signal.SIGSTOP)
            tracer.lines.until("done")
            os.kill(tracer.pid, signal.SIGCONT)


@pytest.mark.parametrize("pages_kept", [0, 1])
def test_a_command_that_moves_its_code_runs_on_untraced(traced, sensitive, pages_kept):
    requests = f"work 2\nmove_code {pages_kept}\nwork 3\nwork_in_child 3\n"
    result = traced(sensitive, requests=requests)
    assert (result.status, result.answer) == (0, ["0"])
    assert operations(result) == ["exec", "exec"] + (1 + pages_kept) * ["gap"]
    assert "runs a copy of its code" in result.messages[1]


def test_code_that_was_moved_in_part_is_not_attached_to(sensitive):
    with Target(sensitive) as job:
        job.ask("move_code 1")
        result = trace(job, "work 2")
    assert (operations(result), "runs a copy of its code" in result.messages[0]) == (["gap"], True)
