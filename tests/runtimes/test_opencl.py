"""Device events from an instrumented OpenCL program on PoCL, against OpenCL's own profiling."""

import re
from pathlib import Path

import builds
import installs
import pytest
from harness import Target, build, trace

SOURCE = Path(__file__).parent / "programs/opencl_saxpy.c"
SCALES = {"n": 1, "µ": 1e3, "m": 1e6, "": 1e9}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    installs.apt("pocl-opencl-icd", "ocl-icd-opencl-dev")
    return build(SOURCE, tmp_path_factory.mktemp("opencl") / "saxpy", "-lOpenCL")


@pytest.fixture
def target(program):
    settings = {"OCL_ICD_VENDORS": "pocl.icd", "POCL_CACHE_DIR": str(program.parent / "cache")}
    with Target(program, env=settings) as running:
        yield running


def test_device_times_equal_opencls(target):
    result = trace(target, "run 20", "-v", "dump-exec,dump-gc,tensor", "-f", "json")
    alloc, *commands, dump, free = result.events
    commands.sort(key=lambda event: event["time_ns"])
    assert [event["name"] for event in commands] == ["saxpy"] * 20 + ["copy"]
    assert [event["attributes"]["device_ns"] for event in commands] == list(map(int, result.answer))
    assert {event["tid"] for event in commands} == {target.pid}
    assert dump["tensors"][0]["values"] == 2
    assert [(e["attributes"]["bytes"], e["attributes"]["live_bytes"]) for e in (alloc, free)] == (
        [(131072, 131072), (131072, 0)]
    )


def test_accelerates_line(target):
    result = trace(target, "run 1", "-v", "dump-exec", "-f", "native")
    pattern = r"\d+\.\d\d:exec: saxpy<<< 128, 256, 0 >>> gpu: (\S+) (.?)s, cpu: \d+\.\d{3} .?s"
    amount, prefix = re.fullmatch(pattern, *result.lines).groups()
    assert amount == f"{int(result.answer[0]) / SCALES[prefix]:.3f}"


def test_a_launch_that_never_runs_still_prints(target):
    (event,) = trace(target, "stall", "-f", "json").events
    assert (event["name"], event["attributes"]["device_time"]) == ("saxpy", "missing")


def test_compiles_carry_their_source_and_log(target):
    options = ["-v", "dump-cc", "-f", "json", "--values"]
    (good,), (bad,) = (trace(target, f"build {broken}", *options).events for broken in (0, 1))
    assert (good["status"], bad["status"]) == ("ok", "failed")
    assert good["attributes"]["source"].startswith("kernel void saxpy(global float *y")
    assert "undeclared identifier 'y'" in bad["attributes"]["log"]


def test_the_program_passes_clang_tidy(program):
    builds.tidy(SOURCE)
