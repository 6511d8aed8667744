"""The Python package's PyTorch bridge, with torch.profiler and the adapter as the references."""

import json
import os
import signal
import subprocess
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import installs
import pytest
import pytorch
from control import records_read
from harness import TRACER, Target, Tracer, freeze, trace, wait_until
from python_package import install
from test_pytorch import ask, assert_agree, assert_cases_hold, assert_every_type_is_named
from time_namespace import AHEAD, ShiftedTarget

CHOSEN = "operations come through its bridge"
IS_REGISTERED = "__import__('ctypes').CDLL(torch._C.__file__)._ZN2at18hasGlobalCallbacksEv() & 1"
LOAD = "__import__('tensortrace').load_bridge('torch')"
NO_BRIDGE = {"TENSORTRACE_NO_TORCH_BRIDGE": "1"}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bridge")
    return {
        **install(folder, CUDA_HOME=folder),
        "CXX": "g++ -Wall -Wextra -Werror",
        "XDG_CACHE_HOME": str(installs.CACHE / "torch-bridge"),
        "PYTHONPYCACHEPREFIX": str(installs.CACHE / "torch-bytecode"),
    }


def start_unbridged(environment, *wrapper):
    return Target(*wrapper, pytorch.pypi()[0], pytorch.JOBS / "job.py", env=environment)


def start(environment, *wrapper):
    started = start_unbridged(environment, *wrapper)
    ask(started, LOAD)
    return started


@pytest.fixture(scope="module")
def job(environment):
    with start(environment) as started:
        yield started


def is_bridged(result):
    return any(CHOSEN in line for line in result.messages)


def in_order(result):
    return sorted(result.events, key=lambda event: event["time_ns"])


def observe(job, request, env=None):
    result = trace(job, request, "-f", "json", "-r", "torch", env=env)
    assert is_bridged(result) == (not env), result.messages
    return in_order(result), json.loads(result.answer[-1])


def timeless(events):
    """Thread by thread, since attention's workers run operations of their own."""
    varying = ("time_ns", "duration_ns", "probe_ns", "id", "parent_id")
    by_thread = sorted(events, key=lambda event: event["tid"])
    return [{key: event[key] for key in event if key not in varying} for event in by_thread]


@pytest.mark.parametrize("work", ["step('resnet18', 'train')", "scripted()"])
def test_it_agrees_with_the_profiler(job, work):
    ask(job, f"(work := {work})")
    events, profiled = observe(job, "profile(work)")
    assert len(profiled) > 10
    # Only the optimizer's lists are too long for an event.
    cut = [event.get("cut") and "_foreach" in event["name"] for event in events]
    assert len(cut) == len(profiled)
    assert_agree(
        events, [(name, [] if short else shapes) for (name, shapes), short in zip(profiled, cut)]
    )


def test_its_events_are_the_adapters(job):
    ask(job, "(work := varied_work())()")
    request = "work(), torch.mm(cases.t(2, 3), cases.t(3, 4), out=cases.t(0))"
    bridged, adapted = (observe(job, request, env)[0] for env in (None, NO_BRIDGE))
    assert timeless(bridged) == timeless(adapted)
    assert {"view", "matmul", "attention"} < {event["component"] for event in bridged}
    assert sum("flops" in event.get("attributes", {}) for event in bridged) > 10


def test_types_that_the_header_lacks_and_quantized_layers(job):
    assert_every_type_is_named(job)
    ask(job, "(work := quantized.models())()")
    bridged, adapted = (observe(job, "work()", env)[0] for env in (None, NO_BRIDGE))
    assert timeless(bridged) == timeless(adapted)


def family(result):
    """Each event with its parent's name, thread by thread in the order of the output."""
    names = {event["id"]: event["name"] for event in result.events}
    return [
        (e["runtime"], e["name"], e["depth"], names[e["parent_id"]] if "parent_id" in e else None)
        for e in result.events
        if e["tid"] == e["pid"]
    ]


@pytest.mark.parametrize("options", [[], ["--depth", "1"], ["--min-time", "1ns"]])
def test_other_runtimes_nest_as_they_do_with_the_adapter(job, options):
    ask(job, "(work := __import__('layers').layered_work())()")
    bridged, adapted = (
        trace(job, "work()", "-f", "json", *options, env=env) for env in (None, NO_BRIDGE)
    )
    assert is_bridged(bridged) and not is_bridged(adapted)
    assert family(bridged) == family(adapted)
    pairs = {(runtime, str(parent)[:6]) for runtime, _, _, parent in family(bridged)}
    assert pairs >= {("onednn", "aten::"), ("blas", "aten::"), ("torch", "layers")}


def test_a_job_in_a_time_namespace_nests_other_runtimes_in_its_batches(job, environment):
    command = pytorch.pypi()[0], pytorch.JOBS / "job.py"
    with ShiftedTarget(AHEAD, *command, env=environment) as shifted:
        ask(shifted, LOAD)
        for each in job, shifted:
            ask(each, "(work := __import__('layers').layered_work())()")
        expected, result = (trace(each, "work()", "-f", "json") for each in (job, shifted))
    assert is_bridged(result)
    assert family(result) == family(expected)


def test_what_is_inside_a_long_operation_shows_before_that_ends(job):
    with Tracer(job, "-f", "json") as tracer:
        ask(job, "(gate := __import__('layers').blocked_operation()) and 0")
        wait_until(lambda: b'"blas"' in tracer.written())
        assert b"example::blocked" not in tracer.written()
        ask(job, "gate()")
        events = tracer.stop().events
    by_id = {event["id"]: event for event in events}
    (call,) = (event for event in events if event["runtime"] == "blas")
    product = by_id[call["parent_id"]]
    assert (product["name"], by_id[product["parent_id"]]["name"]) == (
        "aten::mm",
        "example::blocked",
    )


def test_operations_share_traps(job):
    with Tracer(job, "-r", "torch") as tracer:
        before = records_read(tracer)
        ask(job, "len([torch.ones(7) for _ in range(20000)])")
        wait_until(lambda: tracer.written().count(b"aten::ones") == 20000)
        assert records_read(tracer) - before < 2000


@pytest.mark.parametrize("group", ["unboxed", "boxed"])
def test_every_way_to_pass_a_tensor(job, group):
    assert_cases_hold(job, group)


def test_tensors_without_plain_shapes(job):
    ask(job, "(odd := [torch.eye(3).to_sparse(), torch.nested.nested_tensor([cases.t(2)])]) and 0")
    events, _ = observe(job, "[each.neg() for each in odd]")
    sparse, nested = (event for event in events if event["depth"] == 0)
    assert (sparse["tensors"][0]["shape"], sparse["attributes"]["layout"]) == ([3, 3], "opaque")
    assert nested["tensors"][0]["shape"] is None


def test_an_operation_that_throws_has_failed(job):
    ask(job, "(throwers := Throwers(0))")
    events, _ = observe(job, "throwers.round()")
    outermost = [(event["name"], event["status"]) for event in events if event["depth"] == 0]
    assert outermost[:4] == [
        ("aten::sin", "ok"),
        ("aten::matmul", "failed"),
        ("aten::linear", "failed"),
        ("aten::linear", "ok"),
    ]


def test_it_is_registered_only_while_traced_and_an_idle_thread_holds_nothing_back(job):
    ask(job, "(pool := __import__('concurrent.futures').futures.ThreadPoolExecutor(1))")
    worker = ask(job, "pool.submit(threading.get_native_id).result()")
    with Tracer(job, "-r", "torch") as tracer:
        assert ask(job, IS_REGISTERED) and not ask(job, "has_breakpoint('mm')")
        ask(job, "pool.submit(torch.ones, 7).result()")
        wait_until(lambda: b"aten::ones" in tracer.written())
        (row,) = tracer.stop().rows
    assert (int(row["tid"]), row["tensors"]) == (worker, "out:f32:7")
    wait_until(lambda: not ask(job, IS_REGISTERED))


def test_a_thread_that_ends_sends_its_batch(job):
    result = trace(job, "[in_thread(lambda: torch.ones(7)) for _ in range(50)]")
    assert sorted(int(row["tid"]) for row in result.rows) == sorted(json.loads(result.answer[-1]))


@pytest.mark.parametrize("options", [[], ["-c", "memory"], ["--values"], ["--unfinished"]])
def test_the_adapter_serves_what_it_does_better_and_nothing_shows_twice(job, options):
    result = trace(job, "torch.ones(7)", *options)
    assert [row["name"] for row in result.rows] == ["aten::ones"]
    assert is_bridged(result) == (not options)


def test_the_adapter_serves_a_search(job):
    result = trace(job, "torch.full([2], -1.0).sqrt()", "-r", "torch", "--find", "nan")
    assert [row["name"] for row in result.rows] == ["aten::sqrt"]


def test_a_forked_child_is_traced_by_the_adapter(job):
    ask(job, "(os := __import__('os'), (pipe := os.pipe()))")
    child = ask(job, "os.fork() or os._exit(len(os.read(pipe[0], 1) and torch.ones(7)))")
    with Tracer(SimpleNamespace(pid=child), "-r", "torch") as tracer:
        ask(job, f"os.write(pipe[1], b'!'), os.waitpid({child}, 0)")
        result = tracer.wait()
    assert [row["name"] for row in result.rows] == ["aten::ones"] and not is_bridged(result)


def test_a_fork_neither_loses_nor_repeats_a_batch(job):
    child = "os.fork() or os._exit(len(torch.zeros(3)))"
    result = trace(job, f"(os := __import__('os')), torch.ones(7), os.waitpid({child}, 0)")
    assert os.waitstatus_to_exitcode(json.loads(result.answer[-1])[2][1]) == 3
    assert [row["name"] for row in result.rows] == ["aten::ones"]


def test_a_stopped_job_is_handed_over_once_it_runs(job):
    freeze(job.pid)
    with Tracer(job, "-r", "torch") as tracer:
        os.kill(job.pid, signal.SIGCONT)
        await_handover(job)
        ask(job, "torch.ones(7)")
        result = tracer.stop()
    assert is_bridged(result) and [row["name"] for row in result.rows] == ["aten::ones"]


def test_a_job_may_exit_while_traced(job):
    with Tracer(job, "-r", "torch") as tracer:
        job.send("torch.ones(7), __import__('ctypes').CDLL(None).exit(0)")
        assert job.finish() == 0
        result = tracer.wait()
    assert is_bridged(result) and [row["name"] for row in result.rows] == ["aten::ones"]


def test_a_job_in_a_container_has_our_thread_ids_and_a_gap_when_killed(environment):
    with start(environment, "unshare", "--pid", "--fork", "--kill-child") as job:
        pid = int(Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text())
        with Tracer(SimpleNamespace(pid=pid), "-f", "json") as tracer:
            ask(job, "torch.ones(7)")
            wait_until(lambda: b"aten::ones" in tracer.written())
            os.kill(pid, signal.SIGKILL)
            *_, ones, gap = tracer.wait().events
    assert (ones["name"], ones["tid"]) == ("aten::ones", pid)
    assert (gap["kind"], gap["runtime"], gap["pid"]) == ("gap", "torch", pid)


def await_handover(job):
    wait_until(lambda: not ask(job, "has_breakpoint('mm') or has_breakpoint('relu')"))
    assert ask(job, IS_REGISTERED)


def split_gaps(events):
    """PyTorch's operations as they began, and its gaps."""
    ours = sorted((e for e in events if e.get("runtime") == "torch"), key=lambda e: e["time_ns"])
    return [e for e in ours if e["kind"] == "exec"], [e for e in ours if e["kind"] == "gap"]


def test_a_command_misses_nothing_across_the_handover_or_a_later_exec(environment, tmp_path):
    output = tmp_path / "trace.json"
    tracer = TRACER, "-f", "json", "-r", "torch", "-o", output, "--"
    with start_unbridged(environment, *tracer) as job:
        ask(job, "(late := __import__('late')) and 0")
        assert ask(job, "has_breakpoint('mm')")
        began = ask(job, "time.monotonic_ns()")
        profiled = ask(job, "profile(lambda: late.work_across_load(has_breakpoint))")
        ended = ask(job, "time.monotonic_ns()")
        await_handover(job)
        job.send("late.become('import torch; torch.ones(7, 11)')")
        assert job.finish() == 0
    operations, gaps = split_gaps(map(json.loads, output.read_text().splitlines()))
    assert_agree([event for event in operations if began < event["time_ns"] < ended], profiled)
    assert {event["status"] for event in operations} == {"ok"}
    (gap,) = gaps  # of the exec
    assert gap["time_ns"] + gap["duration_ns"] > ended
    last = [event for event in operations if event["depth"] == 0][-1]
    assert (last["name"], last["tensors"][0]["shape"]) == ("aten::ones", [7, 11])


def test_an_operation_that_was_cut_hides_nothing_after_an_exec(environment, tmp_path):
    output = tmp_path / "trace.csv"
    with start_unbridged(environment, "setarch", "-R", TRACER, "-o", output, "--") as job:
        ask(job, "(late := __import__('late')).load_inside_operation(has_breakpoint)")
        # The new program's calls then lie below the one whose exit was never seen.
        ask(job, "late.os.environ.update(PADDING='x' * 100000)")
        job.send("late.become('import torch; torch.ones(7, 11)')")
        assert job.finish() == 0
    assert "aten::ones,out:f32:7x11" in output.read_text()


def test_a_late_bridge_takes_over_from_the_adapter(environment):
    with start_unbridged(environment) as job, Tracer(job, "-f", "json", "-r", "torch") as tracer:
        ask(job, "(work := varied_work()) and 0")
        assert ask(job, "has_breakpoint('mm')")
        began = ask(job, "time.monotonic_ns()")
        profiled = ask(job, "profile(work)")
        ask(job, LOAD)
        await_handover(job)
        profiled += ask(job, "profile(work)")
        result = tracer.stop()
    operations, gaps = split_gaps(result.events)
    assert is_bridged(result) and (result.lost, gaps) == (0, [])
    # The profiler does not see the threads of a parallel loop.
    assert_agree([e for e in operations if e["time_ns"] > began and e["tid"] == job.pid], profiled)


def test_a_handover_repeats_nothing_and_marks_what_it_cuts_in_other_threads(environment):
    with start_unbridged(environment) as job, Tracer(job, "-f", "json") as tracer:
        ask(job, "(gate := __import__('layers').blocked_operation()) and 0")
        wait_until(lambda: b'"blas"' in tracer.written())
        ask(job, "(busy := __import__('late').Busy(profile)) and 0")
        wait_until(lambda: b"aten::ones" in tracer.written())
        ask(job, LOAD)
        await_handover(job)
        tid, profiled = ask(job, "busy.stop()")
        ask(job, "gate()")
        result = tracer.stop()
    operations, (gap,) = split_gaps(result.events)
    assert result.lost == 0 and {event["status"] for event in operations} == {"ok"}

    (product,) = (event for event in operations if event["name"] == "aten::mm")
    assert "example::blocked" not in {event["name"] for event in operations}
    assert gap["time_ns"] < product["time_ns"]

    busy = [event for event in operations if event["tid"] == tid]
    cut_ns = gap["time_ns"] + gap["duration_ns"]
    assert busy[0]["time_ns"] < cut_ns < busy[-1]["time_ns"]
    shown = Counter((e["name"], e["tensors"][0]["shape"][0]) for e in busy)
    # A round is ones, empty and fill_, of a size that is the round's number.
    expected = Counter((name, i // 3 + 1) for i, (name, _) in enumerate(profiled))
    assert not shown - expected
    # Only the round that was running at the cut may lack anything.
    before = max(e["tensors"][0]["shape"][0] for e in busy if e["time_ns"] < cut_ns)
    assert len({size for _, size in expected - shown}) <= 1
    assert all(abs(size - before) <= 1 for _, size in expected - shown)
    assert max(event["depth"] for event in busy) == 1


def test_a_job_outlives_a_tracer_that_is_killed_as_the_bridge_loads(environment):
    with start_unbridged(environment) as job, Tracer(job, "-r", "torch") as tracer:
        ask(job, f"{LOAD}, __import__('os').kill({tracer.pid}, {signal.SIGKILL:d})")
        wait_until(lambda: not ask(job, f"has_breakpoint('mm') or {IS_REGISTERED}"))
        assert ask(job, "torch.ones(7).sum().item()") == 7


def test_a_missing_compiler_names_the_remedy(environment, tmp_path):
    script = "import tensortrace; tensortrace.load_bridge('torch')"
    variables = {**environment, "CXX": "no-such-compiler", "XDG_CACHE_HOME": str(tmp_path)}
    command = [pytorch.pypi()[0], "-c", script]
    result = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert "needs a C++20 compiler as CXX" in result.stderr.splitlines()[-1]
