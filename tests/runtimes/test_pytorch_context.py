"""Modules, autograd nodes, ranges, phases and owners of memory, against PyTorch's own account."""

import json
import os
import pty
import re
from collections import Counter

import pytest
import pytorch
from captures import record, renumbered
from harness import Tracer, report, trace

MODELS = ["distilgpt2", "resnet18"]


@pytest.fixture(scope="module", params=pytorch.BUILDS)
def job(request):
    with pytorch.start(request.param) as job:
        job.has_ranges = request.param != "debian"  # they are boxed calls
        job.ask("context.training()")
        yield job


@pytest.fixture(scope="module")
def one_job():
    with pytorch.start("pypi") as job:
        job.ask("context.training()")
        yield job


def observe(job, request, *options):
    """The events as they began, and the job's answer."""
    result = trace(job, request, "-f", "json", *options)
    return sorted(result.events, key=lambda event: event["id"]), json.loads(result.answer[-1])


def totals(job, request, *options):
    result = trace(job, request, "-s", "-f", "json", *options)
    return json.loads(result.output)["rows"], json.loads(result.answer[-1])


def of_kind(kind, events):
    return [event for event in events if event["kind"] == kind]


@pytest.mark.parametrize("mode", ["infer", "train"])
@pytest.mark.parametrize("model", MODELS)
def test_modules_agree_with_forward_hooks(job, model, mode):
    job.ask(f"context.built({model!r})")
    events, log = observe(job, f"context.hooked({model!r}, {mode!r})", "--python")
    changes, module, in_mark, checked = iter(log), None, False, Counter()
    for event in events:
        if "parent_id" not in event and event["tid"] == job.pid:
            in_mark = event["name"] == "aten::eye"
            module = next(changes) if in_mark else module
        if not in_mark:
            assert event.get("module") == module, event["name"]
            checked[module] += 1
    assert next(changes, "all seen") == "all seen"
    assert len(checked) > 10


@pytest.mark.parametrize("built", [*MODELS, "custom"])
def test_nodes_agree_with_anomaly_mode(job, built):
    model = f"context.built({built!r})" if built in MODELS else "context.with_custom_function()"
    job.ask(f"(model := {model})[0].zero_grad()")
    events, expected = observe(job, "context.anomaly_mode(*model)", "--python")
    nodes = of_kind("backward", events)
    assert [node["name"] for node in nodes] == [node["name"] for node in expected]
    assert len(nodes) > 100 or "CubeBackward" in [node["name"] for node in nodes]
    for node, reference in zip(nodes, expected):
        assert (node["phase"], node["grad_fn"]) == ("backward", node["name"])
        if node["name"] != "AccumulateGrad":
            assert (node.get("module"), node["stack"]) == (reference["module"], reference["stack"])
            frame = next(each for each in node["stack"] if "-packages/torch/" not in each["file"])
            assert node["line"] == f"{frame['file']}:{frame['line']}"

    by_id = {event["id"]: event for event in events}
    inside = [event for event in events if by_id.get(event.get("parent_id"), {}).get("grad_fn")]
    assert len(inside) > len(nodes)
    for event in inside:
        for key in "line", "module", "phase", "grad_fn":
            assert event.get(key) == by_id[event["parent_id"]].get(key)


def test_a_node_from_before_the_trace_has_no_line(one_job):
    one_job.ask("(loss := torch.ones(3, requires_grad=True).sin().sum())")
    events, _ = observe(one_job, "loss.backward()", "--python")
    (cosine,) = [event for event in events if event["name"] == "aten::cos"]
    assert cosine.keys() & {"line", "stack", "grad_fn"} == {"grad_fn"}
    assert cosine["grad_fn"] == "SinBackward0"


def test_ranges(job):
    events, _ = observe(job, "context.ranges()", "--python", "--depth", "1")
    names = {event["id"]: event["name"] for event in events}
    long_name = "a long name, with \u03b1 and more than fifteen bytes"
    expected = [("aten::ones", None), ("outer", None), ("aten::sin", "outer"), (long_name, "outer")]
    expected += [("aten::cos", long_name), ("left by an exception", None), ("aten::tan", None)]
    if not job.has_ranges:
        expected = [(name, None) for name, _ in expected if name.startswith("aten::")]
    outline = [(event["name"], names.get(event.get("parent_id"))) for event in events]
    assert [each for each in outline if each[0] not in ("aten::empty", "aten::zeros")] == expected
    assert {event["depth"] for event in events} == {0}


def test_phases_need_no_marks(job):
    events, _ = observe(job, "context.training()()", "--python", "--depth", "1")
    phases = Counter((event["name"], event.get("phase")) for event in events)
    assert phases["aten::randn", "data"] == 6 and phases["aten::stack", "data"] == 3
    assert phases["aten::tanh", "forward"] == 9 and phases["aten::cos", "forward"] == 3
    assert phases["aten::tanh_backward", "backward"] == 9
    assert phases["aten::addcdiv_", "optimizer"] == 18


def test_context_changes_no_depth_or_total(one_job, tmp_path):
    def outline(events):
        return [(each["name"], each["depth"], each["tensors"]) for each in of_kind("exec", events)]

    def calls(rows):
        return {row["name"]: row["calls"] for row in rows}

    request = "context.training()()"
    plain, _ = observe(one_job, request)
    assert {event["kind"] for event in plain} == {"exec"}
    assert outline(observe(one_job, request, "--python")[0]) == outline(plain)
    expected = calls(totals(one_job, request)[0])
    assert calls(totals(one_job, request, "--python")[0]) == expected

    capture = record(one_job, request, tmp_path / "run.tt")
    assert calls(json.loads(report(capture, "-s", "-f", "json").output)["rows"]) == expected
    replayed = sorted(report(capture, "-f", "json").events, key=lambda event: event["id"])
    assert outline(replayed) == outline(plain)


def test_a_capture_has_the_context_of_a_live_trace(one_job, tmp_path):
    def contexts(events):
        keys = "id", "parent_id", "kind", "name", "line", "module", "phase", "grad_fn", "stack"
        return [[event.get(key) for key in keys] for event in renumbered(events)]

    request = "context.training()(), context.ranges()"
    live = trace(one_job, request, "--python", "-f", "json").events
    capture = record(one_job, request, tmp_path / "run.tt")
    assert contexts(report(capture, "--python", "-f", "json").events) == contexts(live)


@pytest.mark.parametrize("selection", [["-n", "aten::tanh_backward"], ["--min-time", "1ns"]])
def test_no_filter_changes_a_context(one_job, selection):
    def contexts(*options):
        events, _ = observe(one_job, "context.training()()", "--python", *options)
        keys = "line", "module", "grad_fn"
        chosen = [event for event in events if event["name"] == "aten::tanh_backward"]
        return [[event[key] for key in keys] for event in chosen]

    assert contexts(*selection) == contexts() != []


def test_numbered_modules_are_folded(one_job):
    rows, _ = totals(one_job, "context.training()()", "--by", "module")
    folded, _ = totals(one_job, "context.training()()", "--fold")
    calls = {row.get("module"): row["calls"] for row in rows}
    assert calls.keys() == {None, *(f"Sequential.{i}.{j}" for i in range(3) for j in range(2))}
    assert {row.get("module"): row["calls"] for row in folded} == {
        None: calls.pop(None),
        "Sequential.*.*": sum(calls.values()),
    }


def test_a_new_model_gets_its_own_names(one_job):
    events, names = observe(one_job, "context.new_models()", "--python", "-n", "aten::tanh")
    assert [event["module"] for event in events] == [f"Sequential.{name}" for name in names]


def test_a_leak_is_traced_to_its_line(job):
    (first, *rows), (leaking, temporary) = totals(job, "context.leak(7)", "--memory", "--by=line")
    assert (first["line"], first["live_bytes"], first["live_blocks"]) == (leaking, 7 * 96 << 10, 7)
    assert {row["live_bytes"] for row in rows} == {0}
    largest = max(rows, key=lambda row: row["at_peak_bytes"])
    assert largest["line"] == temporary and largest["at_peak_bytes"] >> 20 == 16


@pytest.mark.parametrize(
    ("key", "owner"),
    [
        ("name", {"name": "aten::cos"}),
        ("shape", {"name": "aten::cos", "tensors": "in:f32:32x768 out:f32:32x768"}),
    ],
)
def test_other_owners_of_memory(one_job, key, owner):
    (first, *_), _ = totals(one_job, "context.leak(2)", "--memory", "--by", key)
    assert first.items() >= {**owner, "live_bytes": 2 * 96 << 10}.items()


def test_a_nan_in_backward_is_traced_to_its_forward_line(job):
    (finding,), line = observe(job, "context.nan_in_backward()", "--find", "nan")
    where = [finding[key] for key in ("name", "grad_fn", "module", "line")]
    assert where == ["aten::div", "SqrtBackward0", "Sequential.1", line]
    assert finding["stack"][0]["function"] == "forward"


def test_a_nan_that_its_node_removes_is_no_finding(job):
    assert observe(job, "context.masked_nans()", "--find", "nan") == ([], False)
    findings, _ = observe(job, "context.masked_nans()", "--find", "nan", "--python=off")
    assert findings, "the nodes make no NaN, so this test shows nothing"


def test_a_finding_reads_like_a_traceback_on_a_terminal(one_job):
    ours, theirs = pty.openpty()
    with Tracer(one_job, "--find", "nan", stdout=theirs) as tracer:
        file, line = json.loads(one_job.ask("context.nan_in_backward()")[-1]).split(":")
        tracer.stop()
    screen = re.sub(r"\x1b\[\d*m|\r", "", os.read(ours, 1 << 16).decode())
    os.close(ours), os.close(theirs)
    assert "\nTraceback of the forward pass (most recent call last):\n" in screen
    assert screen.endswith(
        f'  File "{file}", line {line}, in forward\n'
        "aten::div made nan in SqrtBackward0, in module Sequential.1\n\n"
    )
