"""ONNX Runtime's wheels, against their own profiler."""

import json
from contextlib import contextmanager
from math import prod

import onnx_runtime
import pytest
from harness import Tracer, build, report, run, trace
from onnx_runtime import NEWEST, OLDEST
from profiles import sum_by, thread_once

DTYPES = {"float": "f32", "int64": "i64", "int32": "i32", "bool": "bool"}
SIX = "1,2,3,4,5,6"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return onnx_runtime.write_models(tmp_path_factory.mktemp("onnx"))


@contextmanager
def loaded(folder, version, library=None):
    with onnx_runtime.start(version, folder, library) as job:
        for model in "convolutional", "nested", "fragile", "odd", "lopsided":
            job.ask(f"load {model} {model}.onnx 2")
        yield job


@pytest.fixture(scope="module")
def newest(folder):
    with loaded(folder, NEWEST) as job:
        yield job


@pytest.fixture(scope="module")
def oldest(folder):
    with loaded(folder, OLDEST) as job:
        yield job


@pytest.fixture(params=["oldest", "newest"])
def job(request):
    return request.getfixturevalue(request.param)


def events_of(job, request, *options):
    return trace(job, request, "-r", "onnxruntime", "-f", "json", *options).events


def node_of(event):
    return event.get("module")


def tensors_of(event, role):
    tensors = event.get("tensors", [])
    return [(each["dtype"], each.get("shape")) for each in tensors if each["role"] == role]


def own_profile(path):
    def tensors(listed):
        return [(DTYPES[dtype], shape) for each in listed for dtype, shape in each.items()]

    return [
        (
            entry["name"].removesuffix("_kernel_time"),
            entry["args"]["op_name"],
            tensors(entry["args"]["input_type_shape"]),
            tensors(entry["args"]["output_type_shape"]),
        )
        for entry in json.loads(path.read_text())
        if entry["name"].endswith("_kernel_time")
    ]


def compare_with_profiler(job, folder, model, first, later):
    """Attaches after a first run. Gives the events of the later one, which has another input."""
    job.ask(f"load own {model} 2 profiled")
    job.ask(f"run own 1 {first}")
    with Tracer(job, "-r", "onnxruntime", "-f", "json") as tracer:
        job.ask(f"run own 1 {later}")
        expected = own_profile(folder / job.ask("end own")[0])
        job.ask(f"run own 1 {later}")
        events = tracer.stop().events
    seen = [
        (node_of(event), event["name"], tensors_of(event, "in"), tensors_of(event, "out"))
        for event in events
        if event["name"] != "run"
    ]
    job.ask("drop own")
    # With its profiler off, the library comes to a node by other jumps.
    assert seen == 2 * expected[len(expected) // 2 :]
    assert [event["name"] for event in events if event["depth"] == 0] == ["run", "run"]
    return events[len(events) // 2 :]


def test_minilm_is_as_in_the_profiler(job, folder):
    *nodes, whole = compare_with_profiler(job, folder, onnx_runtime.minilm(), "1x5", "2x7")
    assert len(nodes) > 150 and {node["parent_id"] for node in nodes} == {whole["id"]}
    assert tensors_of(whole, "in") == [("i64", [2, 7])] * 3
    assert tensors_of(whole, "out") == [("f32", [2, 7, 384])]
    # Each of 6 layers has four projections, two products of attention, and two wide products.
    products = 6 * 14 * (4 * 384 * 384 + 2 * 7 * 384 + 2 * 384 * 1536)
    matmuls = [node for node in nodes if node["component"] == "matmul"]
    assert sum(node["attributes"]["flops"] for node in matmuls) == 2 * products


def check_convolutions(job, folder):
    events = compare_with_profiler(job, folder, "convolutional.onnx", "1x3x8x8", "2x3x12x20")
    flops = {
        component: [e["attributes"]["flops"] for e in events if e["component"] == component]
        for component in ("convolution", "matmul")
    }
    stem, block = (2, 2, 32, 12, 20, 3, 5, 5), (2, 2, 32, 6, 10, 32, 3, 3)
    assert flops == {"convolution": [prod(stem)] + 4 * [prod(block)], "matmul": [2 * 2 * 10 * 32]}
    assert tensors_of(events[-1], "out") == [("f32", [2, 10])]


def test_a_convolutional_model_is_as_in_the_profiler(job, folder):
    check_convolutions(job, folder)


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
def test_the_c_library_is_as_in_the_profiler(folder, version):
    with onnx_runtime.start(version, folder, onnx_runtime.binary(version)) as job:
        check_convolutions(job, folder)
        listed = run("list", "-p", job.pid).stdout
    assert f"version {version}\n" in listed and "runs and their nodes" in listed


def test_subgraphs_nest(job, folder):
    events = compare_with_profiler(job, folder, "nested.onnx", "3", "2")
    by_id = {event["id"]: event for event in events}
    inside = {node_of(event): node_of(by_id[event["parent_id"]]) for event in events[:-1]}
    assert inside == {
        "root": "choose",
        **dict.fromkeys(["choose", "accumulate", "go_on"], "repeat"),
        "repeat": None,
    }


def test_a_node_that_throws_or_returns_an_error_has_failed(job):
    with Tracer(job, "-r", "onnxruntime") as tracer:
        assert job.ask("run fragile 1 5")[0] == "failed"
        assert job.ask("run lopsided 1 2x3")[0] == "failed"
        job.ask("run fragile 1 6")
        rows = tracer.stop().columns("name", "depth", "operation")
    failed = [row[:2] for row in rows if row[2] == "exec:failed"]
    assert failed == [("Reshape", "1"), ("run", "0"), ("MatMul", "2"), ("If", "1"), ("run", "0")]
    assert [row[:2] for row in rows[-4:]] == [
        ("Log", "1"),
        ("Reshape", "1"),
        ("Add", "1"),
        ("run", "0"),
    ]


def test_what_does_not_fit_is_marked(newest):
    many, deepest, deep, sequence, last, _ = events_of(newest, "run odd 1 1", "--values")
    assert many["cut"] and tensors_of(many, "in") == [("f32", [1])] * 48
    assert "cut" not in deepest and tensors_of(deepest, "out") == [("f32", [1] * 11 + [50])]
    assert deep["cut"] and node_of(deep) == "n" * 255 and tensors_of(deep, "out") == [("f32", None)]
    assert node_of(sequence) is None and tensors_of(sequence, "out") == [("object", None)]
    assert node_of(last) == 'a "b",\nc'


def test_values_are_those_of_each_moment(job):
    log, fold, double, whole = events_of(job, f"run fragile 1 {SIX}", "--values")
    assert log["tensors"][0]["values"] == whole["tensors"][0]["values"] == [1, 2, 3, 4, 5, 6]
    assert fold["tensors"][1]["values"] == [2, 3]
    # The sum is written over its inputs.
    assert double["tensors"][0]["values"][1] == pytest.approx([1.38629, 1.60944, 1.79176], 1e-5)
    for event in double, whole:
        assert event["tensors"][-1]["values"][1] == pytest.approx([2.77259, 3.21888, 3.58352], 1e-5)


def test_find_blames_only_the_node_that_made_a_nan(job):
    with Tracer(job, "--find", "nan", "-f", "json") as tracer:
        for request in f"fragile 1 {SIX}", "nested 1 4,nan", "nested 1 4,-9":
            job.ask(f"run {request}")
        findings = tracer.stop().events
    assert [(each["name"], each["module"]) for each in findings] == [("Sqrt", "root")] * 2
    assert findings[0]["attributes"]["within"] == "run>repeat>choose"
    assert findings[0]["attributes"]["first"] == [1]


@pytest.mark.parametrize(
    ("options", "names"),
    [
        (["-c", "graph"], ["run"]),
        (["-c", "binary"], ["Add"]),
        (["-n", "log*"], ["Log"]),
        (["-n", "fold"], ["Reshape"]),
    ],
)
def test_selection(newest, options, names):
    assert [event["name"] for event in events_of(newest, "run fragile 1 6", *options)] == names


def test_a_capture_has_steps_and_modules(newest, tmp_path):
    capture = tmp_path / "run.tt"
    with Tracer(newest, "-o", capture, command=["record"]) as tracer:
        newest.ask("run convolutional 3 1x3x8x8")
        newest.ask("run convolutional 2 4x3x8x8")
        tracer.stop()
    steps = report(capture, "-v", "step").columns("name", "tensors")
    assert steps == [("run", "in:f32:1x3x8x8")] * 3 + [("run", "in:f32:4x3x8x8")] * 2
    summary = run("report", capture, "--summary", "--by", "module", "-f", "json").stdout
    calls = {row["module"]: row["calls"] for row in json.loads(summary)["rows"] if "module" in row}
    assert calls["classifier"] == calls["block1.add"] == 5
    lines = report(capture, "--by", "line", "-f", "csv").columns("line")
    assert {line.rpartition("/")[2].partition(":")[0] for (line,) in lines} == {"job.py"}


@pytest.mark.parametrize("mode", ["", "parallel"])
def test_samples_are_named_after_the_innermost_node(job, mode):
    """In parallel mode the nodes run on a thread that has no Python frames, and a deep stack."""
    job.ask(f"load sampled lopsided.onnx {1 if mode else 2} {mode}")
    with Tracer(job, "-f", "json", command=["profile"]) as tracer:
        job.ask("repeat sampled 3 600x600")
        found = json.loads(tracer.stop().output)
    job.ask("drop sampled")
    inside = [row for row in found["rows"] if "module" in row]
    wall = sum_by(inside, lambda row: (row["operation"], row["module"]))
    assert wall["MatMul", "heavy"] > 0.7 * wall.total() > 0
    if mode:
        return
    assert [thread["tid"] for thread in found["threads"] if not thread["background"]] == [job.pid]
    # These come from the windows in which nodes are probed.
    (product,) = [row for row in inside if row["name"] == "MatMul"]
    assert product["shapes"] == "in:f32:600x600 in:f32:600x600 out:f32:600x600"
    assert product["gflops"] == pytest.approx(2 * 600**3 / product["mean_ns"], rel=0.01)
    assert found["steps"][0]["name"] == "run"


def test_where_names_the_node_in_the_c_library(folder):
    with onnx_runtime.start(NEWEST, folder, onnx_runtime.binary(NEWEST)) as job:
        job.ask("load lopsided lopsided.onnx 1")
        job.send("repeat lopsided 1000 1000x1000")
        thread = thread_once(job, lambda thread: thread.get("module") == "heavy")
    assert thread["operation"] == "MatMul"
    assert "onnxruntime::InferenceSession::Run" in thread["native"]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (b"model_run", b"model_fun", "cannot find the code"),
        (b"OpKernelContextInternal", b"OpKernelContextExternal", "no type information"),
        # Values of 48 bytes, in place of 24.
        (bytes.fromhex("488d044048c1e003"), bytes.fromhex("488d044048c1e004"), "and outputs"),
        # Dimensions that lie 4 bytes apart.
        (bytes.fromhex("498b0cf34885c9"), bytes.fromhex("498b0cb34885c9"), "layout of a tensor"),
        # A failure's report that reads another string than the name.
        (bytes.fromhex("498b5510498b7508"), bytes.fromhex("498b5550498b7548"), "type and name"),
    ],
)
def test_a_library_with_another_layout_gets_one_line(tmp_path, old, new, reason):
    changed = tmp_path / "libonnxruntime.so"
    changed.write_bytes(onnx_runtime.binary(OLDEST).read_bytes().replace(old, new))
    result = run("list", changed)
    (line,) = [line for line in result.stderr.splitlines() if "is not traced" in line]
    assert "ONNX Runtime is not traced: " in line and reason in line
    assert (result.returncode, result.stdout) == (1, "")


def test_a_file_that_only_has_the_name_gets_one_line(tmp_path):
    (tmp_path / "source.c").write_text("void OrtGetApiBase(void) {}\n")
    result = run("list", build(tmp_path / "source.c", tmp_path / "fake.so", "-shared", "-fPIC"))
    assert result.stderr.count("ONNX Runtime is not traced: cannot find the code") == 1
