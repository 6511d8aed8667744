"""The Python stacks of events, against the job's own `traceback`, on every known CPython."""

import json
import shutil
import subprocess
from pathlib import Path

import installs
import pytest
from harness import Target, Trace, Tracer, build, report, run, trace

HERE = Path(__file__).parent / "programs"
JOB = HERE / "stacks_job.py"
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"]
CASES = ["depths", "threads", "generators", "coroutines", "specialised", "freed", "long_jumps"]
CASES += ["paths"]


@pytest.fixture(scope="module")
def marks(tmp_path_factory):
    library = tmp_path_factory.mktemp("marks") / "marks.so"
    return build(HERE / "marks.c", library, "-shared", "-fPIC", "-lopenblas")


@pytest.fixture(scope="module", params=[*VERSIONS, "shared", "stripped"])
def job(request, marks, tmp_path_factory):
    python, env = "/usr/bin/python3", {}  # Debian's is static and stripped
    if request.param == "shared":
        home = installs.python("3.12")
        flags = f"-L{home}/lib", f"-Wl,-rpath,{home}/lib", "-lpython3.12"
        python = build(HERE / "embed.c", tmp_path_factory.mktemp("embed") / "python", *flags)
        env = {"PYTHONHOME": str(home)}
    elif request.param in VERSIONS:
        python = installs.python(request.param) / "bin/python"
    with Target(python, JOB, marks, env=env) as target:
        yield target


@pytest.fixture(scope="module")
def debian_job(marks):
    with Target("/usr/bin/python3", JOB, marks) as target:
        yield target


def stacks_of(events):
    def number(event):
        return event["attributes"].get("number") or event["tensors"][-1]["shape"][0]

    return {str(number(event)): event.get("stack") for event in events}


@pytest.mark.parametrize("function", ["mark", "multiply"])
def test_stacks_equal_those_of_traceback(job, function):
    expected = {}
    with Tracer(job, "--python", "-f", "json") as tracer:
        for case in CASES:
            expected |= json.loads(job.ask(f"{function} {case}")[0])
        result = tracer.stop()
    stacks = stacks_of(result.events)
    assert (len(result.messages), result.lost) == (2, 0), result.messages
    assert len(stacks) == len(expected) > 1000
    for number, stack in expected.items():
        assert stacks[number] == stack


def test_modules_are_named_by_their_paths(job):
    events = trace(job, "mark modules", "--python", "-f", "json").events
    inner = ["Module.first", "Module.blocks.0", "Module.blocks.299", "Module.blocks.299.\u03b1"]
    assert [event["module"] for event in events] == ["Module", *inner, "Module.last.Module"]
    assert {event["phase"] for event in events} == {"forward"}


def test_the_line_is_outside_the_standard_library(job):
    result = trace(job, "mark library", "--python", "-f", "json")
    (expected, *_) = json.loads(result.answer[0]).values()
    assert [event["line"] for event in result.events] == [f"{JOB}:{expected[0]['line']}"] * 2
    assert all(event["stack"][0]["file"].endswith("/heapq.py") for event in result.events)


@pytest.mark.parametrize("options", [[], ["--python=off", "--find", "nan", "-v", "1"]])
def test_there_is_no_context_unless_it_is_asked_for(debian_job, options):
    events = trace(debian_job, "mark depths", "-f", "json", *options).events
    assert len(events) == 5 and not any({"line", "stack"} & event.keys() for event in events)


def test_names_stay_text_in_verbose_lines(debian_job):
    result = trace(debian_job, "mark paths", "--python")
    lines = [row["attributes"].partition(" line:")[2] for row in result.rows]
    assert lines[:4] == [
        "/caf\xe9/a.py:2",
        "/\u6a21\u578b/a.py:2",
        "/\U0001f525 a,b/a.py:2",
        '/quote"\\x1b[2J\\x0a/a.py:2',
    ]


def test_a_capture_keeps_the_stacks(debian_job, tmp_path):
    capture, expected = tmp_path / "run.tt", {}
    with Tracer(debian_job, "-o", capture, command=["record"]) as tracer:
        for case in CASES:
            expected |= json.loads(debian_job.ask(f"mark {case}")[0])
        assert tracer.stop().lost == 0
    assert stacks_of(report(capture, "-f", "json").events) == expected
    assert set(stacks_of(report(capture, "-f", "json", "--python=off").events).values()) == {None}
    assert "line:" not in report(capture).lines[1]
    assert f"line:{JOB}:" in report(capture, "--python").lines[1]


def test_stacks_are_sent_again_in_each_window(debian_job):
    expected = {}
    with Tracer(debian_job, "--python", "-f", "json", "--max-overhead", "1%") as tracer:
        while tracer.written().count(b'"kind":"gap"') < 3:
            expected |= json.loads(debian_job.ask("mark freed")[0])
        events = [event for event in tracer.stop().events if event["kind"] == "exec"]
    assert events and stacks_of(events).items() <= expected.items()


def test_a_command_keeps_its_context_through_fork_and_exec(marks):
    script = f"""import ctypes, os, sys
mark = ctypes.CDLL({str(marks)!r}).mark
mark(len(sys.argv))
if len(sys.argv) == 2:
    if not os.fork():
        mark(10), os._exit(0)
    os.wait()
    os.execv(sys.executable, ["python3", "-c", "\\n" * 20 + sys.argv[1], "", ""])"""
    result = run("--python", "-f", "json", "--", "/usr/bin/python3", "-c", script, script)
    lines = [event["line"] for event in Trace.of(result).events]
    assert lines == ["<string>:3", "<string>:6", "<string>:23"]


def test_an_unknown_python_gets_one_line_and_its_events_go_on(marks):
    python = installs.python("3.8") / "bin/python"
    with Target(python, JOB, marks) as target:
        result = trace(target, "mark depths", "--python", "-f", "json")
    assert len(result.events) == 5 and not any("stack" in event for event in result.events)
    (message,) = [line for line in result.messages if "Python" in line]
    assert message.endswith("it is read from CPython 3.9 to 3.14, not from an older Python")


def test_a_build_that_is_not_laid_out_as_its_version_is_refused(marks, tmp_path):
    python = Path(shutil.copy("/usr/bin/python3", tmp_path / "python3"))
    python.write_bytes(python.read_bytes().replace(b"co_filename\0", b"co_filenamE\0"))
    script = f"import ctypes; ctypes.CDLL({str(marks)!r}).mark(1)"
    assert subprocess.call([python, "-S", "-c", script]) == 0
    result = Trace.of(run("--python", "-f", "json", "--", python, "-S", "-c", script))
    assert [event.get("line") for event in result.events] == [None]
    assert any(line.endswith("not from this build of Python 3.11") for line in result.messages)
