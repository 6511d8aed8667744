"""oneDNN's diagnostics with verbose off, against what a second run prints under ONEDNN_VERBOSE."""

import json
import re
import subprocess

import builds
import profiles
import pytest
import pytorch
from harness import Target, run, trace

KINDS = "error,warn,check,dispatch"
NATIVE = ("-v", KINDS, "-f", "native", "-r", "onednn")
MESSAGE = re.compile(r"onednn_verbose,(?:v1,)?(\w+,(?:error|warning|\w+:check|\w+:dispatch),.*)")

# Ten operations, whose descriptors all differ.
TORCH_OPERATIONS = """[
    functional.conv2d(torch.ones(2, 3, 32, 32), torch.ones(16, 3, 3, 3)),
    functional.conv2d(torch.ones(2, 16, 9, 9), torch.ones(16, 1, 3, 3), groups=16),
    functional.conv2d(torch.ones(2, 6, 20, 20), torch.ones(6, 3, 5, 5), groups=2, dilation=2),
    functional.conv1d(torch.ones(2, 8, 64), torch.ones(8, 8, 3)),
    functional.conv3d(torch.ones(2, 4, 8, 8, 8), torch.ones(8, 4, 3, 3, 3)),
    functional.conv_transpose2d(torch.ones(2, 8, 9, 9), torch.ones(8, 4, 3, 3), stride=2),
    functional.linear(torch.ones(8, 32).to_mkldnn(), torch.ones(16, 32).to_mkldnn()),
    functional.max_pool2d(torch.ones(2, 3, 8, 8).to_mkldnn(), 2),
    torch.softmax(torch.ones(2, 3, 8, 8).to_mkldnn(), 1),
    functional.gelu(torch.ones(2, 3, 8, 8).to_mkldnn()),
] and None""".replace("\n", "")

SLOW_DECONVOLUTIONS = """all(
    functional.conv_transpose2d(
        torch.ones(2, 6, 40, 40), torch.ones(6, 3, 5, 5), groups=2, dilation=2, stride=3
    ).dim()
    for end in [time.process_time() + 2]
    for _ in iter(lambda: time.process_time() < end, False)
)""".replace("\n", "")


@pytest.fixture(autouse=True)
def same_choices_on_every_processor(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("onednn")
    return {each: builds.onednn_primitives(each, folder / each) for each in ("3.11", "3.13")}


def messages(lines):
    return [found[1] for found in map(MESSAGE.fullmatch, lines) if found]


def pattern_of(line):
    """`?` matches any value, and an implementation's class any name."""
    line = re.sub(r"(,cpu,\w+,)\w+_t,", r"\1?,", line)
    return re.escape(line).replace(r"\?", "[^,]*")


def assert_same_but_for_values_left_out(ours, theirs):
    def sources(lines):
        return [line.rsplit(",", 1)[1] for line in lines]

    assert sources(ours) == sources(theirs)
    for our, their in zip(ours, theirs):
        assert re.fullmatch(pattern_of(our), their), (our, their)
    named = [found[1] for line in ours if (found := re.search(r",cpu,\w+,([^,]*),", line))]
    assert named and "?" not in named


def printed(program, *requests):
    with Target(program, env={"ONEDNN_VERBOSE": KINDS}) as target:
        return [line for request in requests for line in messages(target.ask(request))]


def traced(program, *requests, env=None):
    with Target(program, env={"ONEDNN_VERBOSE": "0", **(env or {})}) as target:
        results = [trace(target, request, *NATIVE) for request in requests]
    assert not any(messages(result.answer) for result in results)
    return [line for result in results for line in messages(result.lines)]


@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_messages_equal_those_of_onednn(programs, version):
    theirs = printed(programs[version], "common", "fail")
    assert_same_but_for_values_left_out(traced(programs[version], "common", "fail"), theirs)
    assert {line.split(",")[1] for line in theirs} >= {"create:dispatch", "create:check"}
    assert len({line.split(",")[-3] for line in theirs if ",cpu," in line}) >= 10


def test_a_stripped_library_gives_the_same(programs, tmp_path):
    library = builds.onednn_prefix("3.13") / "lib/libdnnl.so.3"
    subprocess.run(["strip", "-o", tmp_path / library.name, library], check=True)
    ours = traced(programs["3.13"], "common", env={"LD_PRELOAD": str(tmp_path / library.name)})
    assert_same_but_for_values_left_out(ours, printed(programs["3.13"], "common"))


@pytest.mark.parametrize("build", ["pypi", "pypi-2.4", "conda"])
def test_messages_in_pytorch(build, monkeypatch):
    """The probe fires whether or not the library goes on to print, so one run gives both."""
    monkeypatch.setenv("ONEDNN_VERBOSE", KINDS)
    with pytorch.start(build) as job:
        result = trace(job, TORCH_OPERATIONS, *NATIVE)
    assert_same_but_for_values_left_out(messages(result.lines), messages(result.answer))


def test_a_message_as_an_event(programs):
    with Target(programs["3.13"], env={"ONEDNN_VERBOSE": "0"}) as target:
        check, *_ = trace(target, "fail", "-v", "none,check", "-f", "json").events
        events = trace(target, "common", "-v", "none,dispatch", "-c", "matmul", "-f", "json").events
    assert (check["kind"], check["component"]) == ("create_check", "matmul")
    assert check["name"] == "dimension dst:1 is inconsistent with weights:1"
    assert re.fullmatch(r"src/common/matmul.cpp:\d+", check["attributes"]["source"])
    assert {event["component"] for event in events} == {"matmul"}
    assert ("unsupported datatype combination", "gemm:jit:f32") in {
        (event["name"], event["attributes"].get("impl")) for event in events
    }


def test_errors_are_probed_only_when_named(programs):
    with Target(programs["3.13"], env={"ONEDNN_VERBOSE": "0"}) as target:
        implied, named = (
            messages(trace(target, "engine", "-v", kinds, "-f", "native").lines)
            for kinds in ("1", "1,error")
        )
    assert implied == []
    (theirs,) = printed(programs["3.13"], "engine")
    assert theirs.startswith("common,error,")
    assert re.fullmatch(pattern_of("".join(named)), theirs)


def test_a_capture_keeps_the_messages(programs, tmp_path):
    capture = tmp_path / "messages.tt"
    run("record", "-v", KINDS, "-o", capture, "--", programs["3.13"], input="common\n")
    ours = messages(run("report", capture, *NATIVE).stdout.splitlines())
    assert_same_but_for_values_left_out(ours, printed(programs["3.13"], "common"))


def test_advice_quotes_why_a_faster_implementation_declined(programs):
    """A starved job may make no descriptor while the probes are on, so it gets a longer try."""
    with Target(programs["3.13"], env={"OMP_NUM_THREADS": "1"}) as target:
        for request in "reference 2", "reference 8":
            advice = profiles.advice_of(profiles.profile(target, request))["slow_path"]
            if "reason" in advice["evidence"]:
                break
    (theirs,) = [line for line in printed(programs["3.13"], "reference 0") if "gemm format" in line]
    source = theirs.rsplit(",", 1)[1]
    assert advice["evidence"]["reason"] == f'gemm:jit:f32: "incompatible gemm format" ({source})'
    assert f"A faster one declined: {advice['evidence']['reason']}." in advice["text"]


def test_advice_from_a_capture_quotes_the_operation_s_own_reason(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("ONEDNN_VERBOSE", "dispatch")
    capture = tmp_path / "job.tt"
    with pytorch.start("conda") as job:
        options = "-v", "1,dispatch", "-o", capture
        theirs = messages(trace(job, SLOW_DECONVOLUTIONS, *options, command=["record"]).answer)
    found = json.loads(run("profile", capture, "-f", "json").stdout)
    advice = profiles.advice_of(found)["slow_path"]["evidence"]
    text, source = re.fullmatch(r'(?:\S+: )?"(.*)" \((.*)\)', advice["reason"]).groups()
    assert advice["operation"] == "aten::conv_transpose2d"
    assert any(line.endswith(f",{text},{source}") for line in theirs)
