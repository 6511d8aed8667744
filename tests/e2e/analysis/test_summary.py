import json
import math
import random
from collections import Counter

import pytest
from captures import (
    FAILED,
    LOST,
    MS,
    UNFINISHED,
    US,
    by,
    op,
    record,
    summary,
    tensor,
    with_status,
    write,
)
from harness import Tracer, report, run, trace


def test_figures_follow_from_the_events(job, tmp_path):
    capture = record(job, "threads 20", tmp_path / "run.tt")
    events = report(capture, "-f", "json").events
    inside = Counter()
    for event in events:
        inside[event.get("parent_id")] += event["duration_ns"]

    rows = by("name", summary(capture))
    assert {name: row["calls"] for name, row in rows.items()} == {
        "step": 60,
        "layer": 120,
        "fc": 120,
        "relu": 360,
    }
    for name, row in rows.items():
        own = [event for event in events if event["name"] == name]
        total = sum(event["duration_ns"] for event in own)
        assert row["total_ns"] == total
        assert row["self_ns"] == total - sum(inside[event["id"]] for event in own)
        assert row["mean_ns"] == total // len(own)
        assert row["max_ns"] == max(event["duration_ns"] for event in own)
        assert row["share"] == pytest.approx(row["self_ns"] / rows["step"]["total_ns"])
    assert rows["fc"]["gflops"] == pytest.approx(120e6 / rows["fc"]["total_ns"])
    assert "gflops" not in rows["relu"]


@pytest.mark.parametrize("spread", [0, 0.05, 3])
@pytest.mark.parametrize("count", [1, 2, 7, 1000])
def test_percentiles_are_within_three_percent(tmp_path, spread, count):
    generator = random.Random(count)
    times = [int(generator.lognormvariate(10, spread)) for _ in range(count)]
    [row] = summary(write(tmp_path / "a.tt", [op("a", time) for time in times]))["rows"]
    for key, fraction in ("p50_ns", 0.5), ("p99_ns", 0.99):
        exact = sorted(times)[math.ceil(fraction * count) - 1]
        assert row[key] == pytest.approx(exact, rel=1 / 32 if spread else 0)


def test_rates_count_only_work_whose_time_is_known(tmp_path):
    operations = [
        op("mm", 1000, flops=2000),
        op("mm", None, flops=10**9),
        op("mm", 5, flops=10**9, grid=1),
        op("mm", 5, flops=6000, grid=1, device_ns=1000),
    ]
    [row] = summary(write(tmp_path / "a.tt", operations))["rows"]
    assert (row["calls"], row["gflops"]) == (4, 4)


def test_an_unfinished_call_has_time_but_no_duration(tmp_path):
    stuck = [with_status(UNFINISHED, op(name, 50 * MS)) for name in "ab"]
    table = summary(write(tmp_path / "a.tt", [op("a", MS), *stuck]))
    a, b = table["rows"]
    assert (a["calls"], a["self_ns"], a["max_ns"], table["unfinished"]) == (2, 51 * MS, MS, 2)
    assert b["self_ns"] == 50 * MS and "max_ns" not in b


def test_groupings(job, tmp_path):
    capture = record(job, "threads 2", tmp_path / "run.tt")
    whole = by("name", summary(capture))["step"]["total_ns"]

    shapes = summary(capture, "--by", "shape")["rows"]
    assert {row["tensors"]: row["calls"] for row in shapes if row["name"] == "fc"} == {
        "in:f32:1x3 in:f32:3x2/1x3": 6,
        "in:f32:2x3 in:f32:3x2/1x3": 6,
    }
    components = by("component", summary(capture, "--by", "component"))
    assert {name: row["calls"] for name, row in components.items()} == {
        "graph": 18,
        "matmul": 12,
        "eltwise": 36,
    }
    assert components["graph"]["total_ns"] == whole  # layers are not counted again
    [runtime] = summary(capture, "--by", "runtime")["rows"]
    assert (runtime["runtime"], runtime["total_ns"]) == ("job", whole)
    threads = by("tid", summary(capture, "--by", "thread"))
    assert [row["calls"] for row in threads.values()] == [22] * 3
    [process] = summary(capture, "--by", "process")["rows"]
    assert (process["pid"], process["total_ns"], process["self_ns"]) == (job.pid, whole, whole)


@pytest.mark.parametrize("key", ["name", "shape", "component", "runtime", "thread", "process"])
def test_an_operation_inside_its_namesake_is_part_of_that_call(tmp_path, key):
    inner = with_status(FAILED, op("sum", 900, op("sum", 10, flops=4000), flops=4000))
    outer = with_status(FAILED, op("sum", 1000, inner, op("sum", 20), flops=4000))
    [row] = summary(write(tmp_path / "a.tt", [outer] * 10), "--by", key)["rows"]
    assert (row["calls"], row["failed"], row["gflops"]) == (10, 10, 4)
    assert (row["total_ns"], row["self_ns"]) == (10000, 10000)
    assert [row[f"{figure}_ns"] for figure in ("mean", "p50", "p99", "max")] == [1000] * 4


def test_a_namesake_may_be_further_out_and_leave_the_work_to_those_inside(tmp_path):
    leaves = [op("mm", 100, flops=300)] * 2
    rows = by("name", summary(write(tmp_path / "a.tt", [op("mm", 900, op("split", 500, *leaves))])))
    assert [rows["mm"][key] for key in ("calls", "total_ns", "self_ns", "gflops")] == [
        1,
        900,
        600,
        3,
    ]
    assert (rows["split"]["calls"], rows["split"]["self_ns"]) == (1, 300)


def test_a_namesake_with_other_shapes_keeps_its_row(tmp_path):
    wide, narrow = [tensor(4, 4)], [tensor(4, 4, dtype="bf16")]
    cast = op(
        "bmm", 900, op("bmm", 500, op("bmm", 100, tensors=wide), tensors=narrow), tensors=wide
    )
    rows = by("tensors", summary(write(tmp_path / "a.tt", [cast]), "--by", "shape"))
    assert {key: (row["calls"], row["total_ns"], row["self_ns"]) for key, row in rows.items()} == {
        "in:f32:4x4": (1, 900, 500),
        "in:bf16:4x4": (1, 500, 400),
    }


def test_an_operation_counts_if_its_namesake_never_comes(tmp_path):
    capture = write(tmp_path / "a.tt", [op("sum", 1000, op("sum", 900))])
    [row] = summary(capture, "--count", 1)["rows"]
    assert (row["calls"], row["total_ns"]) == (1, 900)


def test_any_number_of_namesakes_in_one_call(job):
    [row] = json.loads(trace(job, "recursion 100000", "-s", "-f", "json").output)["rows"]
    assert (row["calls"], row["total_ns"]) == (1, row["max_ns"])


@pytest.mark.parametrize("key", ["name", "shape", "component", "thread"])
def test_a_launch_that_comes_after_its_parent_counts_once(job, tmp_path, key):
    """One gets its device time late, and one never."""
    capture = tmp_path / "run.tt"
    with (
        Tracer(job, "-o", capture, command=["record"]) as recorder,
        Tracer(job, "--by", key, "-f", "json") as tracer,
    ):
        for request in "launch 1", "launch 2", "device_time 1":
            job.ask(request)
        recorder.stop()
        live = json.loads(tracer.stop().output)
    events = report(capture, "-f", "json").events
    assert [event["name"] for event in events] == ["forward"] * 2 + ["saxpy"] * 2
    whole = sum(event["duration_ns"] for event in events[:2])
    for table in live, summary(capture, "--by", key):
        assert sum(row["self_ns"] for row in table["rows"]) == whole
    [alone] = summary(capture, "-n", "forward")["rows"]
    assert alone["self_ns"] == alone["total_ns"]


TABLE = """\
SHARE     SELF    TOTAL  CALLS     MEAN      P50      P99      MAX  GFLOP/S  RUNTIME  NAME
75.0%  3.00 ms  3.00 ms      2  1.50 ms  1.50 ms  1.50 ms  1.50 ms     20.0  rt       fc
25.0%   999 us  4.00 ms      1  4.00 ms  4.00 ms  4.00 ms  4.00 ms           rt       layer
 0.0%   999 ns   999 ns      1   999 ns   999 ns   999 ns   999 ns           rt       relu

time: 4.00 ms in operations, over 4.00 ms
work: 60.0 MFLOP; operations whose FLOPs are unknown: 1
memory: needs -v 1,memory
compile: needs -v 2
lost: 5 events are missing from these figures
"""


def test_text(tmp_path):
    fc = op("fc", 1500 * US, flops=3 * 10**7)
    layer = op("layer", 4 * MS, fc, op("relu", 999), fc)
    capture = write(tmp_path / "a.tt", [layer, op("", None, kind=LOST, count=5)])
    assert run("report", "-s", capture).stdout == TABLE


def test_memory_compile_and_device_time(job):
    table = json.loads(trace(job, "everything 1", "-s", "-f", "json", "-v", "all").output)
    [pool] = table["memory"]
    assert (pool["peak_bytes"], pool["live_bytes"], pool["allocations"]) == (5 << 20, 3 << 20, 3)
    built = [row["total_ns"] for row in table["rows"] if row["kind"] in ("create", "compile")]
    assert (table["compilations"], table["compile_ns"]) == (2, sum(built))
    assert by("name", table)["saxpy"]["device_ns"] == 8 * MS
    assert table["warnings"] == sum(row["failed"] for row in table["rows"]) == 1


def test_text_has_memory_and_escapes_names(job):
    text = trace(job, "everything 1", "-s", "-v", "all").output.decode()
    assert "memory: peak 5.00 MiB, still live 3.00 MiB; 7.00 MiB in 3 allocations" in text
    assert " in 2 compile and create events" in text
    assert 'a "b",\\ \\x1b[2J\\x0a\\xff\n' in text


def test_rows_are_capped_and_nothing_is_dropped(job):
    rows = by("name", json.loads(trace(job, "names 12000", "-s", "-f", "json").output))
    assert len(rows) == 10001
    assert rows["(other)"]["calls"] == 2000


def test_long_shapes_are_shortened(tmp_path):
    capture = write(tmp_path / "a.tt", [op("cat", 1, tensors=[tensor(10, 10)] * 1000)])
    [row] = summary(capture, "--by", "shape")["rows"]
    assert row["tensors"].endswith("...") and len(row["tensors"]) < 600


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--by", "shap3"], "--by: unknown key 'shap3'; the nearest is 'shape'"),
        (["-s", "-f", "perfetto"], "a summary is text, CSV or JSON; drop -f perfetto"),
    ],
)
def test_wrong_usage(job, options, message):
    result = run("-p", job.pid, *options)
    assert (result.returncode, result.stderr) == (2, f"tensortrace: {message}\n")
