"""A time namespace shifts the monotonic clock of a target, or of the tracer."""

import json
import subprocess
import time

import pytest
from harness import OLD_HEADERS, PATIENCE, PROGRAMS, ROOT, TRACER, Trace, build, end_of, trace
from time_namespace import AHEAD, BEHIND, ShiftedTarget, shifted

OFFSETS = pytest.mark.parametrize("offset", [AHEAD, BEHIND], ids=["ahead", "behind"])


def assert_nested_between(before, events, after):
    assert [event["depth"] for event in events] == 200 * [2, 2, 1, 1, 0]
    assert all(before < event["time_ns"] <= end_of(event) < after for event in events)


@OFFSETS
@pytest.mark.parametrize("headers", [ROOT / "headers", OLD_HEADERS], ids=["present", "0.1.0"])
def test_a_target_with_single_events_and_batches(tmp_path, headers, offset):
    program = build(PROGRAMS / "instrumented.c", tmp_path / "job", headers=headers)
    with ShiftedTarget(offset, program) as target:
        before = time.monotonic_ns()
        events = trace(target, "nest", "-f", "json").events
        events += trace(target, "batched 199", "-f", "json").events
        assert_nested_between(before, events, time.monotonic_ns())


def test_a_device_start_is_shifted_like_its_launch_unless_it_is_unknown(tmp_path):
    with ShiftedTarget(BEHIND, build(PROGRAMS / "moments.c", tmp_path / "job")) as target:
        events = {each["name"]: each for each in trace(target, "launches", "-f", "json").events}
    assert events["late"]["attributes"]["device_start_ns"] == 12345 - BEHIND * 10**9
    assert not events["early"]["attributes"].get("device_start_ns")


@OFFSETS
@pytest.mark.parametrize("target_offset", [None, 7], ids=["alike", "apart"])
def test_a_tracer(instrumented, tmp_path, offset, target_offset):
    job = [*shifted(target_offset), instrumented] if target_offset else [instrumented]
    command = [*shifted(offset), TRACER, "-f", "json", "-o", tmp_path / "events", "--", *job]
    options = {"input": "batched 200\n", "capture_output": True, "text": True, "timeout": PATIENCE}
    before, wall_before = time.monotonic_ns(), time.time_ns()
    result = Trace.of(subprocess.run(command, check=True, **options))
    result.output = (tmp_path / "events").read_bytes()
    header = json.loads(result.lines[0])
    assert wall_before < header["wall_time_ns"] < time.time_ns()
    assert before < header["time_ns"]
    assert_nested_between(header["time_ns"], result.events, time.monotonic_ns())
