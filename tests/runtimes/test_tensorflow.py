"""The TensorFlow adapter, against TensorFlow's profiler and the statistics of a session's step."""

import json
import re
from collections import Counter

import pytest
import tensor_flow
from harness import Tracer, build, end_of, report, run, trace
from profiles import line_of, sum_by, thread_once

DTYPES = {
    **{f"{kind}{bits}": f"{kind[0]}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    **{name: name for name in ("bool", "string", "qint8", "quint8", "qint32")},
    "bfloat16": "bf16",
    "complex64": "c64",
    "complex128": "c128",
}

# Kernels that call themselves inexpensive, which the profiler leaves out.
UNPROFILED = {"Identity", "Reshape", "Squeeze"}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    with tensor_flow.start(tmp_path_factory.mktemp("tensorflow")) as job:
        yield job


def traced(job, request, *options):
    """The events, and the job's answer."""
    result = trace(job, request, "-f", "json", *options)
    # The wheel also holds a copy of LiteRT, which is not traced in full.
    assert len([line for line in result.messages if "LiteRT" not in line]) == 2, result.messages
    return result.events, json.loads(result.answer[-1])


def kernels_of(events):
    return [each for each in events if "node" in each.get("attributes", {})]


def node_of(event):
    return event["attributes"]["node"]


def tensors_of(event, role):
    return [(each["dtype"], each.get("shape")) for each in event["tensors"] if each["role"] == role]


@pytest.fixture(scope="module")
def training(job):
    return traced(job, "profiled(train)", "--python")


def test_a_graphs_kernels_equal_the_profilers(training):
    events, names = training
    (step,) = [event for event in events if event["name"] == "run"]
    kernels = [each for each in kernels_of(events) if each["tid"] != step["tid"]]
    expected = Counter(name for name in names if re.fullmatch(r"[\w/]+:\w+", name))
    listed = [each for each in kernels if each["name"] not in UNPROFILED]
    assert Counter(f"{node_of(each)}:{each['name']}" for each in listed) == expected
    assert expected.total() > 50
    assert f"EagerLocalExecute: {step['attributes']['function']}" in names
    assert all(step["time_ns"] < each["time_ns"] < end_of(step) for each in kernels)
    assert tensors_of(step, "in")[:2] == [("f32", [4, 16, 16, 3]), ("f32", [4, 10])]


def test_eager_kernels_equal_the_profilers(job):
    events, names = traced(job, "profiled(eager)", "--python")
    expected = [name.split()[1] for name in names if name.startswith("EagerLocalExecute: ")]
    ours = [event for event in events if event["runtime"] == "tensorflow"]
    assert [re.sub("^_Mkl(Native)?", "", event["name"]) for event in ours] == expected
    assert len(expected) > 30
    assert {event["line"] for event in events} == {line_of("eager", tensor_flow.JOB)}


def test_outputs_equal_the_statistics_of_a_session(job):
    events, nodes = traced(job, "described()")
    (session,) = [event for event in events if event["name"] == "run"]
    kernels = [each for each in kernels_of(events) if each["time_ns"] > session["time_ns"]]
    expected = {
        (name, kind): [(DTYPES[dtype], shape) for dtype, shape in outputs]
        for name, label, outputs in nodes
        if (kind := re.search(r"= (\w+)\(", label)[1]) not in ("_Arg", "_Retval")
    }
    found = {(node_of(each), each["name"]): tensors_of(each, "out") for each in kernels}
    assert len(expected) >= 7
    assert {key: found[key] for key in found if key[0].startswith("net")} == {
        key: expected[key] for key in expected if key[0].startswith("net")
    }


def test_primitives_lie_inside_kernels_and_agree_on_flops(training):
    events, _ = training
    kernels = {each["id"]: each for each in kernels_of(events)}
    primitives = [event for event in events if event["runtime"] == "onednn"]
    assert all(each["module"] == node_of(kernels[each["parent_id"]]) for each in primitives)
    pairs = [
        (each, kernels[each["parent_id"]]) for each in primitives if "flops" in each["attributes"]
    ]
    for primitive, kernel in pairs:
        assert primitive["attributes"]["flops"] == kernel["attributes"]["flops"], kernel
    for part in "FusedConv2D", "Depthwise", "BackpropInput", "BackpropFilter", "FusedMatMul":
        assert any(part in kernel["name"] for _, kernel in pairs), part


def test_shapes_types_and_products(job):
    """Shapes have three forms, by their rank and their largest dimension."""
    shapes = [[], [0, 5], [2, 1, 3, 1, 2, 1], [70000, 2], [70000, 1, 2, 1], [2] * 8, [1 << 33, 0]]
    requests = [
        *(f"reshape({shape})" for shape in [*shapes, [1] * 20]),
        *(f"identity({dtype!r})" for dtype in DTYPES),
        "multiply([5, 2], [5, 3], transpose_a=True)",
        "multiply([2, 5], [7, 3, 5], transpose_b=True)",
        "add_many(60)",
        "mismatch()",
    ]
    events, _ = traced(job, f"[{', '.join(requests)}]", "-r", "tensorflow")

    def named(pattern):
        return [event for event in events if re.search(pattern, event["name"])]

    *reshapes, deep = named("Reshape")
    assert [tensors_of(each, "out") for each in reshapes] == [[("i8", shape)] for shape in shapes]
    assert tensors_of(deep, "out") == [("i8", None)] and deep["cut"]
    assert [tensors_of(each, "in") for each in named("Identity")] == [
        [(dtype, [2])] for dtype in DTYPES.values()
    ]
    products = [(each["component"], each["attributes"]["flops"]) for each in named("MatMul")]
    assert products == [("matmul", 2 * 2 * 5 * 3), ("matmul", 7 * 2 * 2 * 5 * 3)]
    (many,) = named("AddN")
    assert len(tensors_of(many, "in")) == 48 and many["cut"]
    (failed,) = [event for event in events if event.get("status") == "failed"]
    assert failed["name"] == "AddV2" and len(failed["tensors"]) == 2


def test_references_and_asynchronous_kernels(job):
    events, _ = traced(job, "session()")
    by_node = {node_of(each): each for each in kernels_of(events)}
    assert tensors_of(by_node["set"], "out") == [("f32", [2, 3])]
    assert tensors_of(by_node["put"], "in") == [("resource", []), ("f32", [5])]
    assert by_node["put"]["attributes"]["async"] == 1


def test_a_component_selects_kernels(job):
    events, _ = traced(job, "graph()", "-r", "tensorflow", "-c", "convolution")
    assert [node_of(event).split("/")[1] for event in events] == ["first", "depthwise", "last"]


def test_a_capture_has_steps_modules_and_lines(job, tmp_path):
    capture = tmp_path / "run.tt"
    trace(job, "graph(3, 1), eager(), graph(2, 4)", "-o", capture, command=["record"])
    steps = report(capture, "-v", "step").columns("name", "tensors")
    assert steps == [("run", "in:f32:1x16x16x3")] * 3 + [("run", "in:f32:4x16x16x3")] * 2
    options = "-r", "tensorflow", "-n", "net/dense/BiasAdd", "--summary", "-f", "json"
    for key, value in ("module", "net/dense/BiasAdd"), ("line", line_of("graph", tensor_flow.JOB)):
        rows = json.loads(run("report", capture, *options, "--by", key).stdout)["rows"]
        assert [(row[key], row["calls"]) for row in rows] == [(value, 5)]


def test_windows_give_some_of_the_same_kernels(job):
    def forms(events):
        return {(each["name"], node_of(each), str(each["tensors"])) for each in events}

    whole = forms(kernels_of(traced(job, "graph()")[0]))
    result = trace(job, "repeat(graph, 3)", "-f", "json", "--max-overhead", "1%")
    assert set() < forms(kernels_of(result.events)) <= whole
    assert any(event["kind"] == "gap" for event in result.events)


@pytest.mark.parametrize(("work", "module"), [("graph", "heavy"), ("eager", "_MklMatMul")])
def test_samples_are_named_after_the_node(job, work, module):
    with Tracer(job, "-f", "json", command=["profile"]) as tracer:
        job.ask(f"repeat(heavy_{work}, 4)")
        found = json.loads(tracer.stop().output)
    inside = [row for row in found["rows"] if "module" in row]
    wall = sum_by(inside, lambda row: (row["operation"], row["module"]))
    assert wall["_MklMatMul", module] > 0.7 * wall.total() > 0
    assert [group["name"] for group in found["steps"]] == ["run"] * (work == "graph")

    job.send(f"repeat(heavy_{work}, 1000)")
    thread = thread_once(job, lambda thread: thread.get("module") == module)
    job.ask("None")
    job.lines.until("done")
    assert thread["operation"] == "_MklMatMul"


def test_list_says_what_is_seen(job):
    listed = run("list", "-p", job.pid)
    assert "CPU kernels, with shapes" in listed.stdout and listed.stderr == ""
    assert re.search(rf"version +{tensor_flow.VERSION}\n +by +runs of functions", listed.stdout)


@pytest.mark.parametrize(
    ("old", "new", "unknown"),
    [
        ("c5f8108ed8000000", "c5f8108ee8000000", "name and type"),  # which lie apart
        ("48c1e10448833c0800", "48c1e10548833c0800", "inputs"),  # of 32 bytes each
        ("488b472048d1e85dc3", "488b472848d1e85dc3", "outputs"),  # counted in another vector
        ("48837f1001", "48837f1002", "status"),  # with another value for success
        ("0fb6470e5dc3", "0fb6470c5dc3", "type and shape"),  # whose rank is elsewhere
        ("89f08b0487", "89f08b04c7", "type and shape"),  # with gaps between dimensions
    ],
)
def test_a_library_with_another_layout_gets_one_line(tmp_path, old, new, unknown):
    changed = tmp_path / "libtensorflow_framework.so"
    code = tensor_flow.library("framework").read_bytes()
    changed.write_bytes(code.replace(bytes.fromhex(old), bytes.fromhex(new)))
    result = run("list", changed)
    changed.unlink()
    (line,) = [line for line in result.stderr.splitlines() if "kernels are not traced" in line]
    assert line.endswith(unknown) and result.stdout == ""


def test_a_library_without_accessors_gets_one_line(tmp_path):
    (tmp_path / "source.c").write_text("void TF_SessionRun(void) {}\n")
    result = run("list", build(tmp_path / "source.c", tmp_path / "other.so", "-shared", "-fPIC"))
    assert result.stderr.count("TensorFlow's runs are not traced") == 1 and result.stdout == ""
