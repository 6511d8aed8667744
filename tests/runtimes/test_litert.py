"""Stock LiteRT from PyPI. The reference is what the traced program itself received."""

import json
from pathlib import Path
from subprocess import check_call

import pytest
from harness import Target, build, run, trace
from installs import venv

HERE = Path(__file__).parent / "litert"
X = [[1, 2.5, 3], [4, 5, 6]]
CALLS = {"interpreter": "Subgraph::Invoke", "compiled": "LiteRtRunCompiledModel"}
CLASSIFY = "in:f32:2x3 out:f32:2x4 out:i32:2"


@pytest.fixture(scope="module")
def litert():
    return venv("litert", "ai-edge-litert==2.4.1")


@pytest.fixture(scope="module")
def package(litert):
    return next(litert.glob("lib/*/site-packages/ai_edge_litert"))


@pytest.fixture(scope="module")
def model(litert, tmp_path_factory):
    path = tmp_path_factory.mktemp("litert") / "model.tflite"
    check_call([litert / "bin/python", HERE / "model.py", path])
    return path


@pytest.fixture(scope="module", params=CALLS)
def job(request, litert, model):
    with Target(litert / "bin/python", HERE / "job.py", request.param, model) as target:
        target.call = CALLS[request.param]
        yield target


@pytest.fixture(scope="module")
def c_program(package, model):
    flags = [f"-L{package}", f"-Wl,-rpath,{package}", "-lLiteRt"]
    with Target(build(HERE / "c_api.c", model.with_name("c_api"), *flags), model) as target:
        yield target


def pick(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


def test_an_invocation_is_one_event_with_its_name_and_buffers(job):
    [row] = trace(job, f"classify {X}").rows
    assert pick([row], "runtime", "operation", "engine", "component", "name", "tensors") == [
        ("litert", "exec", "cpu", "graph", "classify", CLASSIFY)
    ]
    assert row["attributes"].split()[0] == f"call:{job.call}"
    assert float(row["exec_time"]) > 0


def test_a_failed_invocation_is_marked(job):
    result = trace(job, "look_up 7")
    assert result.answer == ["failed"]
    assert pick(result.rows, "operation", "name", "tensors") == [
        ("exec:failed", "look_up", "in:i32:scalar out:f32:scalar")
    ]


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
        (["-c", "matmul"], []),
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
    assert pick(trace(c_program, request_).rows, "name", "tensors", "attributes") == [
        ("classify", CLASSIFY, f"call:LiteRtRunCompiledModel{suffix} signature:0")
    ]


def test_an_unknown_signature_gives_the_status_that_the_program_got(c_program):
    result = trace(c_program, "run 9")
    status = json.loads(result.answer[0])[0]
    assert pick(result.rows, "operation", "name", "attributes") == [
        (
            "exec:failed",
            "LiteRtRunCompiledModel",
            f"call:LiteRtRunCompiledModel signature:9 status:{status}",
        )
    ]


def test_list_names_the_apis_in_each_library(package):
    assert (
        "compiled models, interpreter\n"
        in run("list", package / "libpywrap_litert_common.so").stdout
    )
    assert "compiled models\n" in run("list", package / "libLiteRt.so").stdout
