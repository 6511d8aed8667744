"""The operators inside LiteRT's invocations, against those that the model was written with."""

import json
import time
from pathlib import Path

import builds
import pytest
from harness import Target, Tracer, report, run, trace
from profiles import thread_once

JOB = Path(__file__).parent / "litert/job.py"
X = [[1, 2.5, 3], [4, 5, 6]]
IMAGE = [[[[1, 2, 3]] * 6] * 4]
DELEGATE = "TfLiteXNNPackDelegate"
LOPSIDED = 8  # the C program takes a signature's index


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return builds.litert_model(tmp_path_factory.mktemp("litert"))


@pytest.fixture(scope="module")
def written(model):
    return json.loads(model.with_suffix(".json").read_text())


@pytest.fixture(scope="module")
def plain(model):
    with Target(builds.litert_python(), JOB, "undelegated", model) as target:
        yield target


@pytest.fixture(scope="module", params=["interpreter", "compiled"])
def job(request, model):
    with Target(builds.litert_python(), JOB, request.param, model) as target:
        yield target


@pytest.fixture(scope="module")
def program(model):
    return builds.litert_program(model.parent)


@pytest.fixture(scope="module")
def c_program(program, model):
    with Target(program, model) as target:
        yield target


def describe(event):
    sides = [[t["shape"] for t in event["tensors"] if t["role"] == role] for role in ("in", "out")]
    return [event["name"], event.get("attributes", {}).get("node"), *sides]


def children(events, parent):
    return [event for event in events if event.get("parent_id") == parent["id"]]


@pytest.mark.parametrize(
    ("signature", "given"), [("see", IMAGE), ("classify", X), ("lopsided", X), ("wide", X)]
)
def test_operators_equal_the_models(plain, written, signature, given):
    *operators, whole = trace(plain, f"{signature} {given}", "-f", "json").events
    assert list(map(describe, operators)) == written[signature]
    assert children(operators, whole) == operators


def test_a_loop_nests_its_subgraphs_and_their_operators(plain, written):
    *inner, loop, _ = trace(plain, "grow [3]", "-f", "json").events
    assert [describe(loop)] == written["grow"]
    turns = children(inner, loop)
    assert [turn["name"] for turn in turns] == ["test", "body", "test", "body", "test"]
    for turn in turns:
        assert list(map(describe, children(inner, turn))) == written[turn["name"]]


def test_xnnpack_s_operators_lie_inside_the_delegate(job):
    *inner, delegate, _ = trace(job, f"see {IMAGE}", "-f", "json").events
    assert describe(delegate) == [DELEGATE, None, [[1, 4, 6, 3]], [[1, 5]]]
    assert children(inner, delegate) == inner
    assert [(e["name"], e["component"]) for e in inner if e["component"] != "reorder"] == [
        ("Convolution (NHWC, F32)", "convolution"),
        ("Convolution (NHWC, F32)", "convolution"),
        ("Multiply (ND)", "binary"),
        ("TanH (NC)", "eltwise"),
        ("Max Pooling (NHWC, F32)", "pooling"),
        ("Fully Connected (NC, F32)", "matmul"),
    ]


def test_the_stripped_library(c_program, written):
    events = trace(c_program, f"run {LOPSIDED}", "-f", "json").events
    own = [event for event in children(events, events[-1]) if event["name"] != DELEGATE]
    delegated = ("BATCH_MATMUL", "SLICE")
    assert list(map(describe, own)) == [op for op in written["lopsided"] if op[0] not in delegated]
    assert "Batch Matrix Multiply (NC, F32)" in [event["name"] for event in events]


def test_a_failed_operator_is_marked(plain):
    rows = trace(plain, "look_up 7").columns("operation", "name")
    assert rows == [("exec:failed", "GATHER"), ("exec:failed", "look_up")]


@pytest.mark.parametrize(
    ("options", "names"),
    [
        (["-c", "convolution"], ["CONV_2D", "DEPTHWISE_CONV_2D"]),
        (["-n", "block/t*"], ["TANH"]),
        (["--depth", "1"], ["see"]),
    ],
)
def test_filters(plain, options, names):
    assert [row["name"] for row in trace(plain, f"see {IMAGE}", *options).rows] == names


def test_values_skip_an_absent_input(plain):
    result = trace(plain, f"see {IMAGE}", "-f", "json", "--values", "-n", "FULLY_CONNECTED")
    flat, matrix, scores = (tensor["values"] for tensor in result.events[0]["tensors"])
    assert [scores] == json.loads(result.answer[0])
    products = [sum(a * b for a, b in zip(flat[0], row, strict=True)) for row in matrix]
    assert scores[0] == pytest.approx(products, abs=1e-4)


def test_only_invocations_print_tensor_buffers(plain):
    lines = trace(plain, f"classify {X}", "-f", "native", "--values").lines
    assert sum(line.startswith("TensorBuffer:") for line in lines) == 3


def test_find_blames_the_operator(plain):
    [found] = trace(plain, "cast [[0, 2, 3], [4, 1e6, 5]]", "-f", "json", "--find", "inf").events
    assert (found["name"], found["attributes"]["node"]) == ("CAST", "y001")


def test_a_capture_has_steps_and_modules(plain, written, tmp_path):
    capture = tmp_path / "run.tt"
    with Tracer(plain, "-o", capture, command=["record"]) as tracer:
        for _ in range(3):
            plain.ask(f"see {IMAGE}")
        tracer.stop()
    steps = report(capture, "-v", "step").columns("name", "tensors")
    assert steps == [("see", "in:f32:1x4x6x3")] * 3
    summary = run("report", capture, "--summary", "--by", "module", "-f", "json").stdout
    calls = {row.get("module"): row["calls"] for row in json.loads(summary)["rows"]}
    assert [calls[name] for _, name, *_ in written["see"]] == [3] * len(written["see"])


def test_a_profile_has_modules_and_the_shapes_of_its_windows(plain):
    with Tracer(plain, "-f", "json", command=["profile"]) as tracer:
        end = time.monotonic() + 3
        while time.monotonic() < end:
            plain.ask(f"lopsided {X}")
        found = json.loads(tracer.stop().output)
    [product] = [row for row in found["rows"] if row["name"] == "BATCH_MATMUL"]
    assert product["module"] == "product"
    assert product["shapes"] == "in:f32:400x90 in:f32:400x90 out:f32:400x400"
    assert found["steps"][0]["name"] == "lopsided"


@pytest.mark.parametrize(
    ("operation", "module"), [("Batch Matrix Multiply (NC, F32)", None), ("CUMSUM", "sums")]
)
def test_where_names_operators_in_the_stripped_library(program, model, operation, module):
    with Target(program, model) as target:
        target.send(f"forever {LOPSIDED}")
        thread = thread_once(target, lambda thread: thread.get("operation") == operation)
    assert thread.get("module") == module


@pytest.mark.parametrize(
    ("old", "new", "missing"),
    [
        (b"cancel during Invoke", b"cancel amidst Invoke", "LiteRT's own"),
        (b"CONV_2D\0", b"CONV_9D\0", "LiteRT's own"),
        (b"Convolution (NHWC, ", b"Convolution (WHCN, ", "XNNPACK's"),
    ],
)
def test_operators_that_cannot_be_decoded_get_one_line(program, model, tmp_path, old, new, missing):
    whole = (builds.litert_package() / "libLiteRt.so").read_bytes()
    (tmp_path / "libLiteRt.so").write_bytes(whole.replace(old, new))
    with Target(program, model, env={"LD_LIBRARY_PATH": str(tmp_path)}) as target:
        result = trace(target, "run")
    [line] = [line for line in result.messages if "are not shown" in line]
    assert f": {missing} operators are not shown" in line
    names = [row["name"] for row in result.rows]
    is_own = missing != "XNNPACK's"
    assert ("ARG_MAX" in names, "Softmax (NC, F32)" in names) == (not is_own, is_own)
    assert names[-1] == "classify"
