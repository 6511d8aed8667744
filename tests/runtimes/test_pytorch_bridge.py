"""The Python package's PyTorch bridge, with torch.profiler and the adapter as the references."""

import json
import subprocess
from types import SimpleNamespace

import installs
import pytest
import pytorch
from harness import Target, Tracer, trace, wait_until
from python_package import install
from test_pytorch import ask, assert_agree, assert_cases_hold

CHOSEN = "operations come through its bridge"
IS_REGISTERED = "__import__('ctypes').CDLL(torch._C.__file__)._ZN2at18hasGlobalCallbacksEv() & 1"
TO_ADAPTER = "--unfinished"


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bridge")
    return {
        **install(folder, CUDA_HOME=folder),
        "CXX": "g++ -Wall -Wextra -Werror",
        "XDG_CACHE_HOME": str(installs.CACHE / "torch-bridge"),
        "PYTHONPYCACHEPREFIX": str(installs.CACHE / "torch-bytecode"),
    }


@pytest.fixture(scope="module")
def job(environment):
    with Target(pytorch.pypi()[0], pytorch.JOBS / "job.py", env=environment) as started:
        ask(started, "__import__('tensortrace').load_bridge('torch')")
        yield started


def is_bridged(result):
    return any(CHOSEN in line for line in result.messages)


def in_order(result):
    return sorted(result.events, key=lambda event: event["time_ns"])


def observe(job, request, *options):
    result = trace(job, request, "-f", "json", "-r", "torch", *options)
    assert is_bridged(result) == (not options), result.messages
    return in_order(result), json.loads(result.answer[-1])


def timeless(events):
    varying = ("time_ns", "duration_ns", "id", "parent_id")
    return [{key: event[key] for key in event if key not in varying} for event in events]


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
    bridged, adapted = (observe(job, request, *options)[0] for options in ([], [TO_ADAPTER]))
    assert timeless(bridged) == timeless(adapted)
    assert {"view", "matmul", "attention"} < {event["component"] for event in bridged}
    assert sum("flops" in event.get("attributes", {}) for event in bridged) > 10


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


@pytest.mark.parametrize(
    "options", [[], ["-r", "torch", "-c", "memory"], ["-r", "torch", "--values"]]
)
def test_the_adapter_serves_what_it_does_better_and_nothing_shows_twice(job, options):
    result = trace(job, "torch.ones(7)", *options)
    assert [row["name"] for row in result.rows] == ["aten::ones"]
    assert not is_bridged(result)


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


def test_a_job_may_exit_while_traced(job):
    with Tracer(job, "-r", "torch") as tracer:
        ask(job, "torch.ones(7)")
        assert job.finish() == 0
        assert is_bridged(result := tracer.wait()) and result.shown == 1


def test_a_missing_compiler_names_the_remedy(environment, tmp_path):
    script = "import tensortrace; tensortrace.load_bridge('torch')"
    variables = {**environment, "CXX": "no-such-compiler", "XDG_CACHE_HOME": str(tmp_path)}
    command = [pytorch.pypi()[0], "-c", script]
    result = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert "needs a C++20 compiler as CXX" in result.stderr.splitlines()[-1]
