import json

import pytest
from captures import FAILED, GAP, MS, UNFINISHED, US, by, op, record, tensor, with_status, write
from harness import run

STEP = [op("conv", 6 * MS), op("fc", 3 * MS), op("pool", MS), op("relu", 10 * US)]


def changed(**durations):
    return [op(name, durations.get(name, time)) for name, time in map(name_and_time, STEP)]


def name_and_time(operation):
    return operation[0]["name"].decode(), operation[2]


@pytest.fixture
def diff(tmp_path):
    def compare(old, new, *options):
        return run("diff", write(tmp_path / "a.tt", old), write(tmp_path / "b.tt", new), *options)

    return compare


def test_ranks_by_time_lost_and_notes_what_changed(diff):
    plain, last = tensor(1, 3, 4, 4), tensor(1, 3, 4, 4, strides=[48, 1, 12, 3])
    old = [
        op("conv", 2 * MS, tensors=[plain], impl="jit:avx2"),
        op("fc", 3 * MS, tensors=[tensor(8, 8)]),
        op("gelu", MS),
    ]
    new = [
        op("conv", 7 * MS, tensors=[last], impl="ref"),
        op("fc", MS, tensors=[tensor(4, 8, dtype="bf16")]),
        op("reorder", 500 * US),
    ]
    assert diff(old, new).stdout.splitlines() == [
        "  CHANGE        %      OLD      NEW   CALLS  RUNTIME  NAME     NOTES",
        "+5.00 ms  +250.0%  2.00 ms  7.00 ms  1 -> 1  rt       conv     "
        "impl: jit:avx2 -> ref; layouts: abcd -> acdb",
        " +500 us              0 ns   500 us  0 -> 1  rt       reorder  new",
        "-1.00 ms           1.00 ms     0 ns  1 -> 0  rt       gelu     vanished",
        "-2.00 ms   -66.7%  3.00 ms  1.00 ms  1 -> 1  rt       fc       "
        "types: f32 -> bf16; shapes: 8x8 -> 4x8",
        "",
        "whole: 6.00 ms -> 8.50 ms, +41.7%",
    ]


def test_a_parent_is_not_blamed_for_its_child(diff):
    old, new = op("step", 3 * MS, op("fc", 2 * MS)), op("step", 9 * MS, op("fc", 8 * MS))
    rows = by("name", json.loads(diff([old], [new], "-f", "json").stdout))
    assert rows["step"]["new_ns"] == rows["step"]["old_ns"] == MS
    assert rows["fc"]["new_ns"] - rows["fc"]["old_ns"] == 6 * MS


@pytest.mark.parametrize(
    ("new", "options", "culprit"),
    [
        (STEP * 10, [], None),
        (STEP * 25, [], None),
        (STEP * 25, ["--unscaled"], "conv"),
        (changed(conv=6500 * US) * 10, [], None),
        (changed(pool=1200 * US) * 10, [], "pool"),
        (changed(pool=1200 * US) * 4, [], "pool"),
        (changed(pool=1200 * US) * 10, ["-n", "conv"], None),
        (changed(relu=50 * US) * 10, [], None),
        (changed(pool=5 * MS) + STEP * 9, [], None),
        ([*STEP, op("pool", MS // 2), op("pool", MS // 2)] * 10, [], "pool"),
        ([*STEP, op("copy", 2 * MS)] * 10, [], "the whole"),
    ],
    ids=[
        "same",
        "more steps",
        "more steps, unscaled",
        "within the limit",
        "one operation",
        "one operation, fewer steps",
        "not selected",
        "too small to matter",
        "one stall",
        "called more often",
        "a new operation",
    ],
)
def test_fail_over(diff, new, options, culprit):
    result = diff(STEP * 10, new, "--fail-over", "10%", *options)
    assert result.returncode == bool(culprit)
    assert result.stderr.startswith(f"tensortrace: {culprit} is ") if culprit else not result.stderr


def test_calls_without_outputs_are_no_change(diff):
    whole, inputs = op("fc", MS, tensors=[tensor(2, 2)] * 2), [tensor(2, 2)]
    failed = with_status(FAILED, op("fc", MS, tensors=inputs))
    unfinished = with_status(UNFINISHED, op("fc", 50 * MS, tensors=inputs))
    [row] = json.loads(diff([whole] * 2, [whole, failed, unfinished], "-f", "json").stdout)["rows"]
    assert row["old_ns"] == row["new_ns"] and not row.keys() & {"types", "layouts", "shapes"}


def test_device_time_counts(diff):
    old, new = ([op("saxpy", 5 * US, device_ns=time)] for time in (MS, 2 * MS))
    assert diff(old, new, "--fail-over", " 50 % ").returncode == 1


@pytest.mark.parametrize(("scale", "calls"), [(4.0, 4), (0.25, 1)])
def test_a_capture_that_ends_in_a_gap_is_scaled_for_it(diff, scale, calls):
    windowed = [*STEP, op("between windows", 30 * MS, kind=GAP, scale=scale)]
    table = json.loads(diff(STEP * 4, windowed, "--unscaled", "-f", "json").stdout)
    row = by("name", table)["conv"]
    assert (row["new_calls"], row["new_ns"]) == (calls, scale * 6 * MS)


def test_real_captures(job, tmp_path):
    old = record(job, "steps 2", tmp_path / "old.tt")
    new = record(job, "everything 6", tmp_path / "new.tt")
    table = json.loads(run("diff", old, new, "-f", "json").stdout)
    assert table["scale"] == 3
    assert by("name", table)["saxpy"]["status"] == "new"
    assert "status" not in by("name", table)["fc"]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--fail-over", "ten"], 2, "is not a percentage"),
        (["--fail-over", "-5%"], 2, "is not a percentage"),
        (["third.tt"], 2, "give OLD and NEW"),
        (["--by", "thread"], 2, "differ between runs"),
        (["-n", "absent", "--fail-over", "5"], 1, "has no timed operations"),
    ],
)
def test_bad_input(diff, options, status, message):
    result = diff(STEP, STEP, *options)
    [line] = result.stderr.splitlines()
    assert result.returncode == status and message in line
