"""Stock PyTorch, with torch.profiler and the job's own tensors as the references."""

import json
import re
from collections import defaultdict

import pytest
import pytorch
from control import records_read
from harness import Tracer, trace, wait_until

WITH_BOXED_CALLS = ["pypi", "pypi-2.4", "conda"]
NO_BOXED_CALLS = "boxed calls (TorchScript, torch.ops, quantized layers) are not traced"

# The profiler gives no shapes for a list of optional tensors or a long list; in 1.13, for any list.
LIST_OPERATIONS = ("aten::_foreach", "aten::index", "aten::_index_put", "aten::cat", "aten::stack")


@pytest.fixture(scope="module")
def jobs():
    started = {}
    yield started
    for each in started.values():
        each.__exit__()


@pytest.fixture(params=pytorch.BUILDS)
def build(request):
    return request.param


@pytest.fixture
def job(jobs, build):
    if build not in jobs or jobs[build].process.poll() is not None:
        jobs[build] = pytorch.start(build)
    return jobs[build]


def ask(job, request):
    return json.loads(job.ask(request)[-1])


def observe(job, request, *options, runtimes="torch"):
    """The events as they began, and the job's answer."""
    result = trace(job, request, "-f", "json", "-r", runtimes, *options)
    about_files = [line for line in result.messages if "libtorch" in line or "libc10" in line]
    assert all("libtorch_cpu.so.1.13" in line and NO_BOXED_CALLS in line for line in about_files)
    return sorted(result.events, key=lambda event: event["id"]), json.loads(result.answer[-1])


def shapes(event, role):
    return [tensor["shape"] for tensor in event.get("tensors", []) if tensor["role"] == role]


def outline(events):
    return [(event["depth"], event["name"], event.get("tensors")) for event in events]


def flops(events):
    return sum(event.get("attributes", {}).get("flops", 0) for event in events)


def assert_agree(events, profiled):
    assert [event["name"] for event in events] == [name for name, _ in profiled]
    for event, (name, expected) in zip(events, profiled):
        # To the profiler, a scalar tensor looks like any other argument.
        ours, theirs = filter(None, shapes(event, "in")), list(filter(None, expected))
        if name.startswith(LIST_OPERATIONS):
            assert all(shape in ours for shape in theirs), event
        else:
            assert list(ours) == theirs, event


@pytest.mark.parametrize("mode", ["infer", "train"])
@pytest.mark.parametrize("model", ["resnet18", "distilgpt2"])
def test_models_agree_with_the_profiler(job, model, mode):
    step = f"step({model!r}, {mode!r})"
    ask(job, f"{step}()")
    with Tracer(job, "-f", "json", "-r", "torch") as tracer:
        profiled = ask(job, f"profile({step})")
        ask(job, f"{step}()")
        result = tracer.stop()
    events = sorted(result.events, key=lambda event: event["id"])
    assert len(profiled) > 100 and result.lost == 0
    assert_agree(events[: len(profiled)], profiled)
    # Without the profiler, calls take another path through the probed functions.
    assert outline(events[len(profiled) :]) == outline(events[: len(profiled)])
    assert {event["status"] for event in events} == {"ok"}
    assert not [event for event in events if None in shapes(event, "in") + shapes(event, "out")]
    ask(job, "step.cache_clear()")


def assert_cases_hold(job, group):
    ask(job, f"(ready := list(cases.{group}())) and None")
    events, expected = observe(job, "list(cases.run(ready))", "--depth", 1)
    seen = [event for event, after in zip(events, events[1:]) if after["name"] == "aten::eye"]
    assert len(seen) == len(expected) > 5
    found = [{"name": event["name"], "tensors": event["tensors"]} for event in seen]
    assert not [(ours, case) for ours, case in zip(found, expected) if ours != case]


def test_every_way_to_pass_a_tensor(job):
    assert_cases_hold(job, "unboxed")


@pytest.mark.parametrize("build", WITH_BOXED_CALLS)
def test_boxed_calls(job):
    assert_cases_hold(job, "boxed")

    ask(job, "(script := scripted())")
    events, profiled = observe(job, "profile(script)")
    assert_agree(events, profiled)
    outermost = [flops([event]) for event in events if event["depth"] == 0]
    assert outermost == [2 * 144 * 27, 2 * 144 * 16, 2 * 48 * 12 * 5]

    events, _ = observe(job, "custom_operation()", "-n", "example::*", "-n", "aten::cat")
    assert [(e["depth"], e["name"], shapes(e, "in"), shapes(e, "out")) for e in events] == [
        (0, "example::twice", [[2, 3]], [[4, 3]]),
        (1, "aten::cat", [[2, 3], [2, 3]], [[4, 3]]),
    ]


@pytest.mark.parametrize("build", WITH_BOXED_CALLS)
def test_quantized_models_agree_with_the_profiler(job):
    ask(job, "(ready := quantized.models())()")
    events, profiled = observe(job, "profile(ready)")
    assert_agree(events, profiled)
    assert {event["status"] for event in events} == {"ok"}
    boxed = [event for event in events if event["name"].startswith("quantized::")]
    assert [(e["depth"], e["name"], shapes(e, "in"), shapes(e, "out")) for e in boxed] == [
        (0, "quantized::linear_dynamic", [[4, 8]], [[4, 6]]),
        (0, "quantized::conv2d", [[2, 3, 8, 8]], [[2, 4, 6, 6]]),
        (0, "quantized::linear", [[2, 144]], [[2, 5]]),
    ]


@pytest.mark.parametrize("build", WITH_BOXED_CALLS)
def test_a_boxed_call_ends_only_at_its_own_exit(job):
    """It may throw, and other callers may pass through Dispatcher::callBoxed inside it."""
    events, _ = observe(job, "awkward_boxed_calls()", "-n", "example::*", "-n", "*cos", "-n", "*mm")
    assert [(e["depth"], e["name"], e["status"], shapes(e, "out")) for e in events] == [
        (0, "aten::mm", "failed", []),
        (0, "example::indirect", "ok", [[2, 3]]),
        (1, "aten::cos", "ok", [[2, 3]]),
    ]


def test_only_a_build_that_is_traced_in_part_says_so(job, build):
    *notices, _tracing, _totals = trace(job, "0", "-v", "2,memory").messages
    expected = {
        "debian": [NO_BOXED_CALLS, "oneDNN 2.6.3 is decoded from its objects"],
    }.get(build, [])
    assert len(notices) == len(expected), notices
    assert all(any(text in line for line in notices) for text in expected), notices


def assert_every_type_is_named(job):
    events, names = observe(job, "make_every_type()", "--depth", 1)
    short = {"bfloat": "bf", "float": "f", "complex": "c", "uint": "u", "int": "i"}
    # The two usual formats of 8 bits, and those with no rival, go without their suffixes.
    irregular = {"f8_e4m3fn": "f8_e4m3", "f8_e8m0fnu": "f8_e8m0", "f4_e2m1fn_x2": "f4_e2m1x2"}
    expected = [re.sub("|".join(short), lambda word: short[word[0]], name) for name in names]
    assert len(expected) > 15
    assert [event["tensors"][0]["dtype"] for event in events] == [
        irregular.get(name, name) for name in expected
    ]


def test_every_type_has_a_name(job):
    assert_every_type_is_named(job)


def test_unusual_tensors_get_no_wrong_shape(job):
    tensors = [
        "torch.nested.nested_tensor([torch.ones(2, 3), torch.ones(4, 3)])",
        "torch.ones([1] * 13)",
        "torch.eye(3).to_sparse()",
        "torch.ones(2, 3).to_mkldnn()",
        "torch.quantize_per_tensor(torch.ones(4), 1.0, 0, torch.quint8)",
    ]
    ask(job, f"(unusual := [{', '.join(tensors)}])")
    request = "[x.clone() for x in unusual], torch.cat([torch.ones(1)] * 1000)"
    rows = trace(job, request, "-n", "aten::clone", "-n", "aten::cat").rows
    assert [(row["tensors"], row["attributes"]) for row in rows[:-1]] == [
        ("in:f32:? out:f32:?", ""),
        ("in:f32:? out:f32:?", "cut"),
        ("in:f32:3x3 out:f32:3x3", "layout:opaque"),
        ("in:f32:2x3 out:f32:2x3", "layout:opaque"),
        ("in:qu8:4 out:qu8:4", ""),
    ]
    assert rows[-1]["tensors"].endswith("in:f32:1 out:f32:1000") and rows[-1]["attributes"] == "cut"


def test_values(job):
    ask(job, "(x := torch.arange(24.0).view(2, 3, 4)[1:, :, 1::2].transpose(1, 2))")
    request = "[y.tolist() for y in (x, torch.mul(x, x > 16, out=torch.empty(1, 2, 3)), x > 16)]"
    events, (x, product, mask) = observe(job, request, "--values", "-n", "*empty", "-n", "*mul")
    values = [[tensor.get("values") for tensor in event["tensors"]] for event in events]
    assert values == [[None], [x, mask, None, product]]


def test_backward_on_another_thread(job):
    ask(job, "(loss := torch.ones(2, 3, requires_grad=True).tanh().sum())")
    events, tid = observe(job, "in_thread(loss.backward)", "-c", "eltwise")
    assert [(event["name"], event["tid"], event["pid"]) for event in events] == [
        ("aten::tanh_backward", tid, job.pid)
    ]


def test_allocations_agree_with_the_profiler(job):
    request = (
        "profile_memory(lambda: (torch.ones(100, 7) * torch.ones(7)).sum(0) is torch.empty(0))"
    )
    events, profiled = observe(job, request, "-v", "memory")
    live, ours = {}, []
    for event in events:
        address = event["attributes"]["address"]
        if event["name"] == "alloc":
            live[address] = event["attributes"]["bytes"]
        ours.append(live[address] if event["name"] == "alloc" else -live.pop(address))
    assert ours == profiled and 2800 in ours and not live


@pytest.mark.parametrize(("name", "sizes"), [("alloc", [4000, 8000]), ("free", [4000, 0])])
def test_live_bytes_do_not_depend_on_the_filter(job, name, sizes):
    """Each turn has two blocks at its peak. Their sizes grow, so they seldom reuse an address."""
    request = "[len([torch.empty(1000 * n), torch.empty(1000 * n)]) for n in range(1, 6)]"
    events, _ = observe(job, request, "-v", "memory", "-n", name)
    live = [event["attributes"]["live_bytes"] for event in events]
    assert live == [n * size for n in range(1, 6) for size in sizes]


def probed_operations(job):
    """The operations whose code has a breakpoint in the job's memory."""
    return ask(job, "[name for name in SYMBOLS if has_breakpoint(name)]")


def test_selection(job):
    request = "functional.linear(torch.ones(2, 3).relu(), torch.ones(4, 3), torch.ones(4))"

    def rows(*options):
        found = trace(job, request, "-r", "torch", *options).rows
        return [(int(row["depth"]), row["name"].removeprefix("aten::")) for row in found]

    assert rows() == [(0, name) for name in ("ones", "relu", "ones", "ones", "linear")]
    assert rows("--depth", 2)[-3:] == [(1, "t"), (1, "addmm"), (0, "linear")]
    assert rows("-c", "matmul", "--depth", 9) == [(1, "addmm"), (0, "linear")]
    assert rows("-n", "*addmm") == [(0, "addmm")]
    for options, expected in [("-cmatmul", ["mm"]), ("-naten::relu", ["relu"]), ("-vmemory", [])]:
        with Tracer(job, options) as tracer:
            assert probed_operations(job) == expected
            tracer.stop()
    assert probed_operations(job) == []


@pytest.mark.parametrize("build", ["pypi", "pypi-2.4"])
@pytest.mark.parametrize("selection", ["-call", "-naten::*", "-call,-view", "-n*sin"])
def test_a_depth_limit_holds_around_boxed_and_recursive_calls(job, selection):
    def brief(*options):
        request = "recursive(), custom_operation()"
        events = trace(job, request, "-r", "torch", "-f", "json", selection, *options).events
        return [(e["depth"], e["name"], e["status"], e["tensors"]) for e in events]

    everything = brief()
    assert {depth for depth, name, *_ in everything if name == "aten::sin"} >= {0, 1}
    for levels in 1, 2:
        assert brief("--depth", levels) == [each for each in everything if each[0] < levels]


@pytest.mark.parametrize("build", ["pypi"])
@pytest.mark.parametrize("selection", ["-call", "-cmatmul", "-naten::*"])
def test_calls_that_are_too_deep_send_no_records(job, selection):
    ask(job, "(x := torch.ones(2, 2))")
    with Tracer(job, "-r", "torch", selection) as tracer:
        ask(job, "[functional.linear(x, x) for _ in range(100)]")
        wait_until(lambda: tracer.written().count(b"aten::linear") == 100)
        assert records_read(tracer) == 2 * 100


@pytest.mark.parametrize("build", ["pypi"])
def test_flops_agree_with_the_flop_counter(job):
    ask(job, "step('resnet18', 'train') and (work := varied_work())")
    for function in ("step('resnet18', 'train')", "work"):
        events, _ = observe(job, f"{function}()", "--depth", 1)
        assert flops(events) == ask(job, f"count_flops({function})") > 0
    linear = next(event for event in events if event["name"] == "aten::linear")
    assert linear["attributes"]["bytes"] == 2 * (2 * 3 * 5 + 7 * 5 + 2 * 3 * 7)


def test_layers_nest(job):
    request = "torch.conv2d(torch.ones(2, 8, 32, 32), torch.ones(8, 8, 3, 3)), "
    request += "torch.ones(64, 48).double().mm(torch.ones(48, 32).double())"
    ask(job, request)  # MKL loads its kernels at the first call
    events, _ = observe(job, request, "--depth", 1, runtimes="torch,onednn,blas")
    children = defaultdict(list)
    for event in events:
        children[event.get("parent_id")].append(event)
    inside = {
        event["name"]: children[event["id"]] for event in events if event["runtime"] == "torch"
    }
    assert ("onednn", "convolution") in [
        (event["runtime"], event["component"]) for event in inside["aten::conv2d"]
    ]
    [gemm] = inside["aten::mm"]
    assert gemm["runtime"] == "blas" and gemm["name"].endswith("dgemm")
    assert flops([gemm]) == flops(e for e in events if e["name"] == "aten::mm") == 2 * 64 * 48 * 32


def test_throwing_threads_survive_attaches(job, build):
    def brief(events):
        return [(event["depth"], event["name"], event["status"]) for event in events]

    attaches = 100 if build == "pypi" else 10
    ask(job, "(throwers := Throwers(0))")
    events, profiled = observe(job, "profile(throwers.round)")
    assert_agree(events, profiled)
    one_round = brief(events)
    assert [entry for entry in one_round if entry[2] != "ok"][:2] == [
        (0, "aten::matmul", "failed"),
        (1, "aten::mm", "failed"),
    ]

    ask(job, "(throwers := Throwers(3))")
    for _ in range(attaches):
        threads = defaultdict(list)
        for event in observe(job, "throwers.advance(4)")[0]:
            threads[event["tid"]].append(event)
        assert len(threads) == 3
        for events in threads.values():
            # The first and the last round are partly outside the trace.
            starts = [i for i, event in enumerate(events) if event["name"] == "aten::sin"]
            assert len(starts) >= 3
            assert brief(events[starts[0] : starts[-1]]) == one_round * (len(starts) - 1)
    assert ask(job, "throwers.stop()") == 1
