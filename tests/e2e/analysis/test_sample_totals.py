"""Totals and lines of samples, steps and usage."""

import json

import pytest
from captures import (
    GAP,
    MS,
    SAMPLED_KINDS,
    by,
    frame_of,
    op,
    record,
    sample,
    summary,
    within,
    write,
    write_frames,
)
from harness import report, run


def self_ms(table, key):
    return {name: row["self_ns"] / MS for name, row in by(key, table).items()}


@pytest.mark.parametrize("words", ["sample", "1,sample"])
@pytest.mark.parametrize(
    ("key", "column", "times"),
    [
        ("name", "name", {"mm": 50, "[blocked]": 30, "[python]": 20}),
        ("shape", "name", {"mm": 50, "[blocked]": 30, "[python]": 20}),
        ("component", "component", {"matmul": 50, "[blocked]": 30, "[python]": 20}),
        ("runtime", "runtime", {"rt": 50, "[blocked]": 30, "[python]": 20}),
        ("thread", "tid", {100: 100}),
        ("process", "pid", {100: 100}),
        ("line", "line", {"net.py:7": 80, "train.py:3": 20}),
    ],
)
def test_samples_add_time_but_no_calls(sampled, words, key, column, times):
    table = summary(sampled, "-v", words, "--by", key)
    assert self_ms(table, column) == times
    for row in table["rows"]:
        assert row["total_ns"] == row["self_ns"] == round(row["share"] * 100) * MS
        assert not row.keys() & {"calls", "failed", "mean_ns", "p50_ns", "max_ns"}
    assert (table["estimated"], table["samples"], table["elapsed_ns"]) == (True, 8, 100 * MS)
    assert {state: ns / MS for state, ns in table["state_ns"].items()} == {
        "operation": 50,
        "python": 20,
        "native": 0,
        "blocked": 30,
        "preempted": 0,
    }


TABLE = """\
SHARE     SELF    TOTAL  RUNTIME  NAME
50.0%  50.0 ms  50.0 ms  rt       mm
30.0%  30.0 ms  30.0 ms           [blocked]
20.0%  20.0 ms  20.0 ms           [python]

time: 100 ms in samples, over 100 ms
estimated: all figures are from 8 samples
states: operation 50.0%, python 20.0%, native 0.0%, blocked 30.0%, preempted 0.0%
"""


def test_text_says_that_it_is_an_estimate(sampled):
    assert run("report", sampled, "-s", "-v", "sample").stdout == TABLE
    left_out = "left out: 1 probed operations, since samples cover their time\n"
    assert run("report", sampled, "-s", "-v", "1,sample").stdout == TABLE + left_out


def test_csv_has_its_usual_columns(sampled):
    result = report(sampled, "-s", "-f", "csv", "-v", "sample")
    assert "tensortrace: the figures are estimates, from samples" in result.messages
    assert result.lines[0] == report(sampled, "-s", "-f", "csv", "-v", "dump-exec").lines[0]
    assert [{key: text for key, text in row.items() if text} for row in result.rows] == [
        {key: str(value) for key, value in row.items()}
        for row in summary(sampled, "-v", "sample")["rows"]
    ]


def test_windows_do_not_scale_samples(tmp_path):
    events = [sample("mm"), op("between windows", 30 * MS, kind=GAP, scale=4.0)]
    table = summary(write(tmp_path / "a.tt", events, kinds=SAMPLED_KINDS), "-v", "sample")
    assert (self_ms(table, "name"), table["gaps"]) == ({"mm": 10}, 0)


def test_lost_samples_are_a_gap_only_among_samples(tmp_path):
    events = [op("mm", MS), sample("mm"), op("samples", 30 * MS, kind=GAP, count=3)]
    capture = write(tmp_path / "a.tt", events, kinds=SAMPLED_KINDS)
    assert [summary(capture, "-v", words)["gaps"] for words in ("sample", "1")] == [1, 0]


def test_steps_change_no_row(job, tmp_path):
    capture = record(job, "steps 5", tmp_path / "run.tt")
    steps = report(capture, "-v", "step", "--step", "step", "-f", "json").events
    without, table = summary(capture), summary(capture, "-v", "1,step", "--step", "step")
    assert (table["rows"], table["elapsed_ns"]) == (without["rows"], without["elapsed_ns"])
    assert table["steps"] == len(steps) >= 4
    assert table["step_ns"] == sum(step["duration_ns"] for step in steps)
    text = run("report", capture, "-s", "-v", "1,step", "--step", "step").stdout
    assert f"\nsteps: {len(steps)}, with a mean of " in text


def test_native_functions_are_a_list_in_json_and_one_name_in_a_line(sampled):
    events = report(sampled, "-v", "1,sample", "-f", "json").events
    natives = {event["kind"]: event["attributes"].get("native") for event in reversed(events)}
    assert natives == {"sample": ["sgemm", "mm(a, b)\x1b"], "exec": "a\nb", "usage": None}
    lines = report(sampled, "-v", "sample").columns("operation", "attributes", "exec_time")
    assert lines[0] == ("sample", "state:operation native:sgemm line:net.py:7", "10")
    assert lines[-1] == ("usage", "resident_bytes:4096 cores:2", "")


def test_a_sample_is_no_line_of_its_runtime(tmp_path):
    event = sample("sgemm")
    event[0]["runtime"] = b"blas"
    capture = write(tmp_path / "a.tt", [event], kinds=SAMPLED_KINDS)
    assert report(capture, "-v", "sample", "-f", "native").columns("operation") == [("sample",)]


def test_a_profile_caps_times_that_no_integer_holds(tmp_path):
    endless = (sample("mm", 2**63 - 1) for _ in range(3))
    frames = [frame_of([within(each, phase="forward")]) for each in endless]
    path = write_frames(tmp_path / "run.tt", *frames, kinds=SAMPLED_KINDS)
    found = json.loads(run("profile", path, "-f", "json").stdout)
    assert found["rows"][0]["wall_ns"] == found["phases"]["forward"] == 2**63
