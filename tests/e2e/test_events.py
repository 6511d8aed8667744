"""What an instrumented program emits is what the tracer shows."""

import re
import time
from collections import Counter, defaultdict

import pytest
from harness import NO_MULTI, NO_SYSCALL, PROGRAMS, ROOT, Target, Tracer, build, trace

HEADING = "tensortrace,pid,tid,depth,runtime,operation,engine,component,name,tensors,attributes,"


def test_the_verbose_line(myrt):
    result = trace(myrt, "example 1")
    heading, line = result.lines
    assert heading == HEADING + "exec_time"
    start = f"tensortrace,{myrt.pid},{myrt.pid},0,myrt,exec,cpu,matmul,fc1,in:f32:2x3 out:f32:2x3,,"
    assert re.fullmatch(re.escape(start) + r"\d+\.\d+", line)
    assert result.messages == [
        f"tensortrace: tracing pid {myrt.pid}: myrt",
        "tensortrace: 1 events, 0 lost",
    ]


def test_json_and_its_clocks(myrt):
    before = time.monotonic_ns()
    result = trace(myrt, "example 1", "-f", "json")
    (event,) = result.events
    assert before < event.pop("time_ns") < time.monotonic_ns() - event.pop("duration_ns")
    assert event.pop("id") > 0
    tensor = {"dtype": "f32", "shape": [2, 3], "device": "cpu"}
    assert event == {
        "pid": myrt.pid,
        "tid": myrt.pid,
        "runtime": "myrt",
        "kind": "exec",
        "level": "info",
        "component": "matmul",
        "name": "fc1",
        "depth": 0,
        "engine": "cpu",
        "status": "ok",
        "tensors": [{"role": "in", **tensor}, {"role": "out", **tensor}],
    }


def test_the_timestamp_is_the_wall_clock(myrt):
    before = time.time()
    result = trace(myrt, "example 1", "-t")
    assert result.lines[0].startswith("tensortrace,timestamp,pid,")
    assert before < float(result.rows[0]["timestamp"]) / 1000 < time.time()


def test_native_falls_back_to_the_verbose_line(myrt):
    assert trace(myrt, "example 1", "-f", "native").columns("name") == [("fc1",)]


def test_spans_carry_their_details(myrt):
    result = trace(myrt, "details", "-v", "2,profile_externals")
    tensors = "in:i8:2x3/1x2 in:u8:2x3 in:f64:scalar out:bf16:2x3@cuda:1"
    assert result.columns("operation", "engine", "component", "tensors", "attributes") == [
        ("create:cache_hit", "cpu", "convolution", "", "impl:jit:avx2"),
        ("exec:external", "cpu", "gemm_api", "", ""),
        ("exec", "cuda", "reorder", tensors, "alpha:0.25 mode:fast"),
        ("exec:failed", "cpu", "other", "", "status:-5"),
    ]


def test_messages_have_their_level_and_source(myrt):
    result = trace(myrt, "messages 7", "-v", "all", "-f", "json")
    assert result.answer == myrt.ask("messages") == ["1", "0", "2"]
    assert [(event["kind"], event["level"], event["name"]) for event in result.events] == [
        ("error", "critical", "error 7"),
        ("warn", "warn", 'warning, with "quotes"'),
        ("info", "info", "status"),
        ("dispatch", "info", "no avx512"),
        ("debuginfo", "debug", "level 1"),
        ("debuginfo", "debug", "level 3"),
        ("debuginfo", "debug", "level 40"),
        ("create_check", "info", "size 0 is not positive"),
        ("exec_check", "error", "size 10 is too large"),
    ]
    path, line = result.events[0]["attributes"]["source"].split(":")
    assert "TT_ERROR" in (ROOT / path).read_text().splitlines()[int(line) - 1]


@pytest.mark.parametrize(("request_", "times"), [("nest", 1), ("batched 500", 500)])
def test_nesting(myrt, request_, times):
    events = trace(myrt, request_, "-f", "json").events
    names = {event["id"]: event["name"] for event in events}
    assert len(names) == len(events)
    assert [(e["name"], e["depth"], names.get(e.get("parent_id"))) for e in events] == times * [
        ("inner", 2, "middle"),
        ("note", 2, "middle"),
        ("middle", 1, "outer"),
        ("sibling", 1, "outer"),
        ("outer", 0, None),
    ]


@pytest.mark.parametrize("options", [(), ("--unfinished",)])
@pytest.mark.parametrize("env", [{}, NO_MULTI | NO_SYSCALL])
def test_eight_threads_give_exactly_their_events(myrt, options, env):
    events = trace(myrt, "threads 2000", "-f", "json", "--buffer", "64M", *options, env=env).events
    by_thread = defaultdict(list)
    for event in events:
        by_thread[event["tid"]].append(event)
    assert len(by_thread) == 8
    for tid, own in by_thread.items():
        expected = [(name, i) for i in range(2000) for name in ("work", "step")]
        assert [(event["name"], event["attributes"]["number"]) for event in own] == expected
        for work, step in zip(own[::2], own[1::2]):
            assert (work["parent_id"], step["attributes"]["tid"]) == (step["id"], tid)


def test_probes_in_signal_handlers(myrt):
    result = trace(myrt, "interrupted 20000")
    handlers = int(result.answer[0])
    assert handlers > 0
    assert Counter(row["name"] for row in result.rows) == {"fc1": 20000, "handler": handlers}


def test_an_exception_ends_a_span_as_failed(tmp_path):
    with Target(build(PROGRAMS / "throwing.cpp", tmp_path / "throwing")) as target:
        result = trace(target, "steps 100")
    assert result.answer == ["50"]
    assert result.columns("name", "operation", "depth", "attributes") == 50 * [
        ("layer", "exec:failed", "1", ""),
        ("step", "exec", "0", ""),
        ("layer", "exec", "1", "temporary:" + 40 * "t"),
        ("step", "exec", "0", ""),
    ]


def test_text_from_the_target_stays_text(myrt):
    assert trace(myrt, "hostile 300").columns("name", "attributes") == [
        (r'a,"b"\x0atensortrace,1,1\x1b[2J\xff\xe2\x80\xae' + "\u00e9", "number:0"),
        ("'=1+1", "number:0"),
        (255 * "n", "number:0 cut"),
    ]
    result = trace(myrt, "hostile 1", "-f", "json")
    assert result.events[0]["name"] == 'a,"b"\ntensortrace,1,1\x1b[2J\ufffd\u202e\u00e9'
    assert b"\x1b" not in result.output


def test_spans_beyond_the_depth_limit_are_marked(myrt):
    events = trace(myrt, "deep 70", "-f", "json").events
    assert [(event["depth"], event.get("cut", False)) for event in events] == [
        (min(level, 64), level >= 64) for level in reversed(range(70))
    ]


@pytest.mark.parametrize("ending", ["killed", "detached"])
def test_unfinished_spans_name_where_a_target_hangs(myrt, ending):
    with Tracer(myrt, "--unfinished") as tracer:
        myrt.ask("hang")
        if ending == "killed":
            myrt.process.kill()
        result = tracer.wait() if ending == "killed" else tracer.stop()
    assert result.columns("name", "operation", "depth") == [
        ("stuck", "exec:unfinished", "1"),
        ("model", "exec:unfinished", "0"),
    ]
