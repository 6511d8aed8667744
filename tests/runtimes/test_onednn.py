"""Stock oneDNN with verbose off, against what a second run prints under ONEDNN_VERBOSE."""

import re

import builds
import pytest
import pytorch
from harness import Target, Trace, run, trace

NATIVE = ("-v", "profile", "-f", "native", "-r", "onednn")


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("onednn")
    return {each: builds.onednn_primitives(each, folder / each) for each in ("2.6", "3.11", "3.13")}


def timeless(lines):
    """Exec and create lines, without their last field."""
    event = re.compile(r"onednn_verbose,(v1,primitive,)?(exec|create:\w*cache_\w+),")
    return [line.rsplit(",", 1)[0] for line in lines if event.match(line)]


def printed(command, *requests, verbose="2"):
    with Target(*command, env={"ONEDNN_VERBOSE": verbose}) as target:
        return [timeless(target.ask(request)) for request in requests]


def traced(command, *requests, options=NATIVE):
    with Target(*command) as target:
        results = [trace(target, request, *options) for request in requests]
    assert not any(result.answer for result in results), "verbose must be off in the target"
    return results


def assert_same_but_for_unknown_implementations(ours, theirs):
    """A name that oneDNN builds at run time is `?`, and at most a few are."""
    assert len(ours) == len(theirs)
    for our, their in zip(ours, theirs):
        assert re.fullmatch(re.escape(our).replace(r",\?,", ",[^,]+,"), their), (our, their)
    assert sum(",?," in line for line in ours) < len(ours) / 4


def test_lines_are_exact_from_3_12(programs):
    requests = ("common", "rare", "common")
    expected = printed([programs["3.13"]], *requests)
    results = traced([programs["3.13"]], *requests)
    assert [timeless(result.lines) for result in results] == expected
    assert [result.shown for result in results] == [len(lines) for lines in expected]
    assert {line.split(",")[3] for line in expected[0]} >= {"create:cache_miss", "create:cache_hit"}


@pytest.mark.parametrize("version", ["2.6", "3.11"])
def test_objects_are_decoded_where_there_is_no_line(programs, version):
    (expected,) = printed([programs[version]], "common")
    (result,) = traced([programs[version]], "common")
    assert_same_but_for_unknown_implementations(timeless(result.lines), expected)
    kinds = {line.split(",cpu,")[1].split(",")[0] for line in expected}
    assert kinds >= {"convolution", "matmul", "reorder", "inner_product", "eltwise"}
    assert any("leaves out the scales" in each for each in result.messages) == (version == "2.6")


def test_objects_are_decoded_when_itt_is_off(programs):
    (expected,) = printed([programs["3.13"]], "common")
    with Target(programs["3.13"], env={"ONEDNN_ITT_TASK_LEVEL": "0"}) as target:
        result = trace(target, "common", *NATIVE)
    assert_same_but_for_unknown_implementations(timeless(result.lines), expected)


def test_a_kind_that_is_not_decoded_keeps_its_shapes(programs):
    (result,) = traced([programs["2.6"]], "rare", options=("-f", "native"))
    (row,) = result.rows
    assert (row["name"], row["tensors"]) == ("concat", 2 * "in:f32:2x16x4x4 " + "out:f32:2x32x4x4")


@pytest.mark.parametrize("parts", [20, 31, 40])
def test_a_long_line_is_exact_and_arguments_are_cut_at_32(programs, parts):
    request = f"concatenate {parts}"
    (expected,) = printed([programs["3.13"]], request, verbose="1")
    (result,) = traced([programs["3.13"]], request, options=("-f", "json", "-r", "onednn"))
    (event,) = result.events
    assert [f"onednn_verbose,v1,primitive,exec,{event['attributes']['info']}"] == expected
    assert len(event["tensors"]) == min(parts + 1, 32)
    assert event.get("cut", False) == (parts > 31)


def test_resnet_in_pytorch(monkeypatch):
    requests = [f'step("resnet18", "{mode}")()' for mode in ("infer", "infer", "train")]
    with pytorch.start("conda") as job:
        ours = [timeless(trace(job, request, *NATIVE).lines) for request in requests]
    monkeypatch.setenv("ONEDNN_VERBOSE", "2")
    with pytorch.start("conda") as job:
        expected = [timeless(job.ask(request)) for request in requests]
    assert ours == expected
    assert sum(",exec,cpu,convolution," in line for line in expected[1]) == 20


def test_the_copy_in_a_pytorch_with_old_strings(monkeypatch):
    monkeypatch.setenv("ONEDNN_VERBOSE", "1")
    with pytorch.start("pypi-2.4") as job:
        result = trace(job, 'step("resnet18", "infer")()', "-f", "native", "-r", "onednn")

    def fields(lines):
        """But for the memory descriptors, which 3.4 prints in an older style."""
        split = [line.split(",exec,")[1].split(",") for line in lines if ",exec," in line]
        return [[field.strip() for field in each[:4] + each[5:-1]] for each in split]

    assert fields(result.lines) == fields(result.answer)
    assert sum(each[1] == "convolution" for each in fields(result.lines)) == 2 * 20


@pytest.mark.parametrize("pattern", ["conv", "^matmul$", "norm|pool", "m", "sum|concat", "gemm"])
def test_filter_selects_what_it_selects_in_onednn(programs, pattern):
    spec, requests = f"profile_exec,filter={pattern}", ("common", "rare")
    options = ("-v", spec, "-f", "native", "-r", "onednn")
    ours = traced([programs["3.13"]], *requests, options=options)
    expected = printed([programs["3.13"]], *requests, verbose=spec)
    assert [timeless(result.lines) for result in ours] == expected
    assert any(expected) == (pattern != "gemm")


def test_each_component_bit_is_the_kind_of_that_number(programs):
    header = (builds.onednn_prefix("3.13") / "include/oneapi/dnnl/dnnl_types.h").read_text()
    kinds = re.search(r"dnnl_undefined_primitive,(.*?)dnnl_primitive_kind_max", header, re.S)[1]
    names = ["primitive", *re.findall(r"^\s*dnnl_(\w+),", kinds, re.M)]
    assert len(names) == 22
    everything = [line for lines in printed([programs["3.13"]], "common", "rare") for line in lines]
    executed = [line.split(",")[5] for line in everything if ",exec," in line]
    with Target(programs["3.13"]) as target:
        for bit, name in enumerate(names):
            results = [
                trace(target, each, "-c", hex(1 << bit), "-r", "onednn")
                for each in ("common", "rare")
            ]
            shown = [row["component"] for result in results for row in result.rows]
            assert shown == [kind for kind in executed if name in (kind, "primitive")]


@pytest.mark.parametrize("version", ["2.6", "3.13"])
def test_tensors_attributes_and_work(programs, version):
    options = ("-f", "json", "-c", "convolution,matmul", "-r", "onednn")
    (result,) = traced([programs[version]], "common", options=options)
    forward, fused, to_data, to_weights, *_ = result.events

    def shapes(event):
        return [(tensor["role"], tensor["dtype"], tensor["shape"]) for tensor in event["tensors"]]

    image, weights, output = [2, 3, 14, 12], [20, 3, 3, 5], [2, 20, 7, 12]
    assert shapes(forward) == [("in", "f32", image), ("in", "f32", weights), ("out", "f32", output)]
    assert shapes(to_data) == [("in", "f32", weights), ("in", "f32", output), ("out", "f32", image)]
    assert shapes(to_weights)[-1] == ("out", "f32", weights)
    assert fused["attributes"]["post-ops"] == "sum:0.5+eltwise_relu:0.25"
    for event in forward, to_data, to_weights:
        assert event["attributes"]["flops"] == 2 * (2 * 20 * 7 * 12) * (3 * 3 * 5)
    (integer,) = (event for event in result.events if event["tensors"][0]["dtype"] == "u8")
    assert [tensor["dtype"] for tensor in integer["tensors"]] == ["u8", "i8", "i32"]
    assert integer["attributes"]["flops"] == 2 * 3 * 4 * 8 * 16
    assert integer["attributes"]["bytes"] == 3 * 4 * 16 + 16 * 8 + 4 * 3 * 4 * 8


@pytest.mark.parametrize("version", ["2.6", "3.13"])
def test_a_failing_status_is_an_error_event(programs, version):
    with Target(programs[version], env={"ONEDNN_VERBOSE": "0"}) as target:
        result = trace(target, "fail", "-f", "json", "-r", "onednn")
    assert result.answer == ["2", "2"]
    describing, executing, execution = result.events
    assert re.fullmatch(r"dnnl_matmul_\w+ returned invalid_arguments", describing["name"])
    assert executing["name"] == "dnnl_primitive_execute returned invalid_arguments"
    for error in describing, executing:
        assert (error["kind"], error["level"], error["component"]) == (
            "error",
            "critical",
            "matmul",
        )
    assert (execution["kind"], execution["status"]) == ("exec", "failed")


@pytest.mark.parametrize(
    ("options", "component"), [("-v1", "primitive"), ("-v2", "matmul"), ("-cmatmul", "matmul")]
)
def test_a_failing_create_has_its_component_where_that_is_asked_for(programs, options, component):
    with Target(programs["3.13"]) as target:
        events = trace(target, "uncreated", "-f", "json", "-r", "onednn", options).events
    assert [(each["name"], each["component"]) for each in events if each["kind"] == "error"] == [
        ("dnnl_primitive_create returned invalid_arguments", component)
    ]


@pytest.mark.parametrize(("version", "component"), [("2.6", "eltwise"), ("3.13", "sum")])
def test_a_descriptor_that_fails_after_a_tail_call(programs, version, component):
    with Target(programs[version]) as target:
        result = trace(target, "helper", "-f", "json", "-r", "onednn")
    [error] = result.events
    assert error["name"].endswith(" returned invalid_arguments")
    assert (error["component"], [str(error["attributes"]["status"])]) == (component, result.answer)


@pytest.mark.parametrize("version", ["2.6", "3.13"])
def test_an_exception_through_a_probed_function_is_harmless(programs, version):
    with Target(programs[version]) as target:
        result = trace(target, "throw 50", "-r", "onednn")
        assert result.answer == target.ask("throw 50") == ["50"]
    assert [(row["operation"], row["depth"]) for row in result.rows] == 50 * [
        ("exec:failed", "0"),
        ("exec", "0"),
    ]


def test_a_command_is_traced_from_its_first_primitive(programs):
    (expected,) = printed([programs["3.13"]], "common")
    result = Trace.of(run(*NATIVE, "-t", "--", programs["3.13"], input="common\n"))
    stamp = re.compile(r"(?<=^onednn_verbose,v1,)\d{13}\.\d{6},")
    assert timeless(stamp.sub("", line) for line in result.lines if stamp.search(line)) == expected


def test_list_names_the_version(programs):
    with Target(programs["2.6"]) as target:
        assert re.search(
            r"^onednn\n.*libdnnl.*\n  version 2\.6", run("list", "-p", target.pid).stdout, re.M
        )


def test_a_kind_that_cannot_come_gets_a_warning(programs):
    with Target(programs["2.6"]) as target:
        messages = run("-p", target.pid, "-r", "onednn", "-v", "2,check", "-d", "1ms").stderr
    assert "warning: no create_check or exec_check events can come from onednn 2.6" in messages
