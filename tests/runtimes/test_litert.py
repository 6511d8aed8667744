"""Stock LiteRT from PyPI. The reference is what the traced program itself received."""

import json
from pathlib import Path

import builds
import harness
import pytest
from harness import Target, run

HERE = Path(__file__).parent / "litert"
X = [[1, 2.5, 3], [4, 5, 6]]
CALLS = {"interpreter": "Subgraph::Invoke", "compiled": "LiteRtRunCompiledModel"}
CLASSIFY = "in:f32:2x3 out:f32:2x4 out:i32:2"

# The other API cannot pass these types from Python.
only_interpreter = pytest.mark.parametrize("job", ["interpreter"], indirect=True)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return builds.litert_model(tmp_path_factory.mktemp("litert"))


@pytest.fixture(scope="module", params=CALLS)
def job(request, model):
    with Target(builds.litert_python(), HERE / "job.py", request.param, model) as target:
        target.call = CALLS[request.param]
        yield target


@pytest.fixture(scope="module")
def c_program(model):
    with Target(builds.litert_program(model.parent), model) as target:
        yield target


def trace(target, request, *options):
    """Invocations alone: test_litert_operators.py has what lies inside them."""
    return harness.trace(target, request, *options, *([] if "-c" in options else ["-c", "graph"]))


def values(event, role):
    return [tensor.get("values") for tensor in event["tensors"] if tensor["role"] == role]


@pytest.mark.parametrize(
    ("signature", "given"), [("classify", X), ("look_up", 1), ("grow", [3]), ("tile", X)]
)
def test_the_outputs_equal_those_the_program_received(job, signature, given):
    result = trace(job, f"{signature} {given}", "-f", "json", "--values=600000", "--depth", "1")
    [event] = result.events
    [shown] = values(event, "in")
    assert shown == given
    assert values(event, "out") == json.loads(result.answer[0])


@only_interpreter
def test_every_type_that_a_model_can_cast_to(job):
    result = trace(job, "cast [[0, 2.5, 3], [4, 5, 100]]", "-f", "json", "--values")
    [event] = result.events
    assert " ".join(tensor["dtype"] for tensor in event["tensors"][1:]) == (
        "f64 f16 i64 i32 i16 i8 u32 u16 u8 bool"
    )
    assert values(event, "out") == json.loads(result.answer[0])


@only_interpreter
def test_find_blames_the_model_for_an_overflow(job):
    [finding] = trace(job, "cast [[0, 2, 3], [4, 1e6, 5]]", "-f", "json", "--find", "inf").events
    assert [finding["attributes"][key] for key in ("tensor", "count", "first")] == [
        "out1",
        1,
        [1, 1],
    ]


def test_each_turn_of_a_loop_shows_its_own_values(job):
    events = trace(job, "grow [3]", "-f", "json", "--values", "-n", "body").events
    assert [values(event, "in") + values(event, "out") for event in events] == [
        [[3], [6]],
        [[6], [12]],
    ]


def test_native_lines(job):
    result = trace(job, f"classify {X}", "-f", "native", "--values")
    chances, label = json.loads(result.answer[0])
    rows = ", ".join("[" + ", ".join(f"{chance:g}" for chance in row) + "]" for row in chances)
    assert result.lines == [
        "TensorBuffer: [[1, 2.5, 3], [4, 5, 6]] shape=(2, 3)",
        f"TensorBuffer: [{rows}] shape=(2, 4)",
        f"TensorBuffer: {label} shape=(2)",
    ]


def test_a_large_output_shows_its_corners(job):
    assert trace(job, f"tile {X}", "-f", "native", "--values=6").lines[1] == (
        "TensorBuffer: [[1, ..., 3], ..., [4, ..., 6]] shape=(1000, 600)"
    )


@only_interpreter
def test_strings_are_named_and_not_printed(job):
    assert trace(job, 'words ["a", "b"]', "-f", "native", "--values").lines == [
        "[tensor in host memory of type=5]",
        "TensorBuffer: [2] shape=(1)",
    ]


def test_an_invocation_is_one_event_with_its_name_and_buffers(job):
    result = trace(job, f"classify {X}")
    [row] = result.rows
    assert result.columns("runtime", "operation", "engine", "component", "name", "tensors") == [
        ("litert", "exec", "cpu", "graph", "classify", CLASSIFY)
    ]
    assert row["attributes"].split()[0] == f"call:{job.call}"
    assert float(row["exec_time"]) > 0


def test_a_failed_invocation_is_marked(job):
    result = trace(job, "look_up 7", "--values")
    assert result.answer == ["failed"]
    assert result.columns("operation", "name", "tensors") == [
        ("exec:failed", "look_up", "in:i32:scalar out:f32:scalar")
    ]
    assert result.rows[0]["attributes"].endswith(" in0:7")


def test_the_subgraphs_of_a_loop_nest_in_their_caller(job):
    *inner, outer = trace(job, "grow [3]", "-f", "json").events
    assert [event["name"] for event in inner] == ["test", "body", "test", "body", "test"]
    assert {(event["depth"], event["parent_id"]) for event in inner} == {(1, outer["id"])}
    assert (outer["name"], outer["depth"]) == ("grow", 0)


@pytest.mark.parametrize(
    ("options", "names"),
    [
        (["-n", "body"], ["body", "body"]),
        (["--depth", "1"], ["grow"]),
        (["-c", "pooling"], []),
    ],
)
def test_filters(job, options, names):
    assert [row["name"] for row in trace(job, "grow [3]", *options).rows] == names


def test_buffers_past_the_limit_are_cut(job):
    [row] = trace(job, f"wide {X}").rows
    assert row["tensors"].split() == ["in:f32:2x3"] + ["out:i32:2x3"] * 256
    assert "cut" in row["attributes"]


@pytest.mark.parametrize(("request_", "suffix"), [("run", ""), ("async", "Async")])
def test_the_stripped_c_library(c_program, request_, suffix):
    assert trace(c_program, request_).columns("name", "tensors", "attributes") == [
        ("classify", CLASSIFY, f"call:LiteRtRunCompiledModel{suffix} signature:0")
    ]


def test_the_c_program_receives_the_outputs_shown(c_program):
    result = trace(c_program, "run", "-f", "json", "--values")
    (first, second), label = values(result.events[0], "out")
    received = json.loads(result.answer[0])
    assert received == [0, first + second, label]


def test_outputs_that_may_not_be_ready_are_not_read(c_program):
    [event] = trace(c_program, "async", "-f", "json", "--values").events
    assert (values(event, "in"), values(event, "out")) == ([X], [None, None])


def test_memory_that_is_not_the_hosts_is_named_and_not_read(c_program):
    given = trace(c_program, "device", "-f", "json", "--values").events[0]["tensors"][0]
    assert (given["device"], given["shape"], given.get("values")) == ("custom", [2, 3], None)
    lines = trace(c_program, "device", "-f", "native", "--values").lines
    assert lines[::2] == [
        "TensorBuffer: [tensor in non-host memory type=100]",
        "TensorBuffer: [2, 1] shape=(2)",
    ]


def test_wild_buffers_and_counts_are_marked(c_program):
    [row] = trace(c_program, "wild 3", "--values").rows
    assert row["operation"] == "exec:failed"
    assert row["tensors"] == "in:?:? in:?:? in:?:? out:f32:2x4 out:i32:2"
    [row] = trace(c_program, "wild -1", "--values").rows
    assert row["tensors"].count("in:") == 256
    assert "cut" in row["attributes"]


def test_an_unknown_signature_gives_the_status_that_the_program_got(c_program):
    result = trace(c_program, "run 9")
    status = json.loads(result.answer[0])[0]
    assert result.columns("operation", "name", "attributes") == [
        (
            "exec:failed",
            "LiteRtRunCompiledModel",
            f"call:LiteRtRunCompiledModel signature:9 status:{status}",
        )
    ]


def test_list_names_the_apis_in_each_library():
    package = builds.litert_package()
    operators = "operators, XNNPACK's operators\n"
    assert (
        f"compiled models, interpreter, {operators}"
        in run("list", package / "libpywrap_litert_common.so").stdout
    )
    assert f"compiled models, {operators}" in run("list", package / "libLiteRt.so").stdout
