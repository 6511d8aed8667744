"""oneDNN's graph and ukernel APIs, its quantization, and the elements of its tensors."""

import re

import builds
import pytest
import pytorch
from harness import Target, Trace, run, trace

NATIVE = ("-f", "native", "-r", "onednn")
JSON = ("-f", "json", "-r", "onednn")
VERBOSE = {"ONEDNN_VERBOSE": "1"}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("onednn")
    return {each: builds.onednn_tensors(each, folder / each) for each in ("2.6", "3.11", "3.13")}


def execs(lines, api):
    """The fields of each exec line of that API, from the engine on and without the time."""
    start = re.compile(rf"onednn_verbose,(v1,)?({api},)?exec,")
    return [start.sub("", line).split(",")[:-1] for line in lines if start.match(line)]


def attributes(lines):
    return [(fields[1], fields[5].strip()) for fields in execs(lines, "primitive")]


def assert_same_partitions(ours, theirs, known):
    """Engine, id, kind, names and tensors. The other fields are left out."""
    assert len(ours) == len(theirs) > 0
    for our, their in zip(ours, theirs):
        assert [our[field] for field in known] == [their[field] for field in known]
        assert all(our[field] in ("?", their[field]) for field in range(6))
        assert our[6:] == ["?", "?", "?"]


@pytest.mark.parametrize(("version", "count"), [("2.6", 2), ("3.11", 4), ("3.13", 4)])
def test_scales_and_zero_points_are_rebuilt(programs, version, count):
    with Target(programs[version], env=VERBOSE) as target:
        theirs = attributes(target.ask("quantized"))
    with Target(programs[version], env={"ONEDNN_ITT_TASK_LEVEL": "0"}) as target:
        assert attributes(trace(target, "quantized", *NATIVE).lines) == theirs
    assert len(theirs) == count
    assert all("scale" in text for _, text in theirs)
    assert "attr-zero-points:src" in theirs[0][1]


@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_partitions_equal_those_of_onednn(programs, version):
    with Target(programs[version], env=VERBOSE) as target:
        theirs = execs(target.ask("graphs"), "graph")
    with Target(programs[version]) as target:
        ours = execs(trace(target, "graphs", *NATIVE).lines, "graph")
    assert_same_partitions(ours, theirs, known=(0, 1, 2, 3, 5))
    assert [fields[2] for fields in ours] == ["matmul_post_ops", "misc_post_ops"]


def test_a_partition_holds_its_primitives_and_names_their_module(programs, tmp_path):
    capture = tmp_path / "graphs.tt"
    options = "-v", "2", "--values", "-o", capture
    with Target(programs["3.13"]) as target:
        trace(target, "graphs", *options, command=["record"])
    events = Trace.of(run("report", capture, "-v", "2", "--values", *JSON)).events
    compiled, fused, _, head = (event for event in events if event["component"] == "graph")
    assert (compiled["kind"], compiled["name"]) == ("create", "matmul_post_ops")
    assert [tensor["values"] for tensor in fused["tensors"]] == [
        [[1, 2, 3], [4, 5, 6]],
        [[1, -1], [0, 0], [1, 0]],
        [[4, 0], [10, 0]],
    ]
    inside = [event["name"] for event in events if event.get("parent_id") == head["id"]]
    assert "softmax" in inside
    summary = run("report", capture, "-s", "--by", "module").stdout
    assert "a_name_too_long_to_lie_in_its_string;relu" in summary


@pytest.mark.parametrize("build", ["pypi", "conda", "pypi-2.4"])
def test_the_copy_in_pytorch(build, monkeypatch):
    monkeypatch.setenv("ONEDNN_VERBOSE", "1")
    with pytorch.start(build, "onednn_apis.py") as job:
        fused = trace(job, "fused", *NATIVE)
        other = trace(job, "quantized" if build == "pypi-2.4" else "ukernels", *NATIVE)
    known = {"pypi": (0, 1, 2, 3, 5), "conda": (3, 5), "pypi-2.4": (0, 1, 5)}[build]
    assert_same_partitions(execs(fused.lines, "graph"), execs(fused.answer, "graph"), known)
    if build == "pypi-2.4":
        assert attributes(other.lines) == attributes(other.answer)
        assert sum("attr-zero-points" in text for _, text in attributes(other.lines)) >= 2
    else:
        assert execs(other.lines, "ukernel") == execs(other.answer, "ukernel")
        kinds = [fields[1] for fields in execs(other.lines, "ukernel")]
        assert kinds == ["brgemm", "brgemm", "transform", "transform"]


@pytest.mark.parametrize("version", ["2.6", "3.13"])
def test_values_of_plain_tensors(programs, version):
    with Target(programs[version]) as target:
        first, added = trace(target, "product", "--values", *JSON).events
    operands = [[[1, 2, 3], [4, 5, 6]], [[1, 0], [0, 1], [0, 1]]]
    once, twice = [[1, 5], [4, 11]], [[2, 10], [8, 22]]
    assert [tensor["values"] for tensor in first["tensors"]] == [*operands, once]
    assert [tensor["values"] for tensor in added["tensors"]] == [*operands, once, twice]


@pytest.mark.parametrize("version", ["2.6", "3.13"])
def test_a_nan_is_found_in_a_blocked_tensor_and_not_blamed_on_a_sum(programs, version):
    with Target(programs[version]) as target:
        made, added = (
            trace(target, request, "--find", "nan", *JSON).events
            for request in ("logarithm", "product 1")
        )
    (finding,) = made
    assert (finding["name"], finding["attributes"]["count"]) == ("eltwise", 1)
    assert finding["attributes"]["first"] == [1, 10, 2, 3]
    assert added == []
