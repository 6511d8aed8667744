"""On a terminal a summary fits the screen, and its shares are of wall time."""

import re

import pytest
from captures import EXEC, GAP, LOST, MS, SAMPLED_KINDS, frame_of, op, sample, write, write_frames
from harness import report, run, screen_of, trace

MEMORY = 11
OUTSIDE = "outside these operations"


def shown(*arguments, **size):
    return screen_of("report", "-s", *arguments, **size)


def shares(screen):
    """By the last cell of each line."""
    return {
        label: float(share) for share, label in re.findall(r"^ *(\S+)% .*  (.+)$", screen, re.M)
    }


def whole(screen):
    return re.findall(r"^shares: (.*)", screen, re.M)


def test_time_between_operations_has_a_row(tmp_path):
    steps = [op("layer", 10 * MS, op("fc", 6 * MS), start=start * MS) for start in (0, 90)]
    capture = write(tmp_path / "a.tt", steps)
    screen = shown(capture)
    assert shares(screen) == {"fc": 12, "layer": 8, OUTSIDE: 80}
    assert f"\n80.0%  80.0 ms  {OUTSIDE}\n\ntime: 20.0 ms in operations, over 100 ms\n" in screen
    assert "needs -v" not in screen and not whole(screen)
    assert shares(shown(capture, "-n", "fc")) == {"fc": 12.5, OUTSIDE: 87.5}
    assert shares(shown(capture, "--by", "runtime")) == {"rt": 20, OUTSIDE: 80}

    piped = run("report", "-s", capture).stdout
    assert shares(piped) == {"fc": 60, "layer": 40} and "memory: needs -v" in piped


@pytest.mark.parametrize("form", ["csv", "json"])
def test_other_formats_are_the_same_on_a_terminal(tmp_path, form):
    capture = write(tmp_path / "a.tt", [op(f"op{i}", MS, start=2 * i * MS) for i in range(50)])
    assert shown(capture, "-f", form) == run("report", "-s", capture, "-f", form).stdout


def test_a_file_gets_every_row(tmp_path):
    capture = write(tmp_path / "a.tt", [op(f"op{i}", MS) for i in range(50)])
    assert shown(capture, "-o", tmp_path / "a.txt") == ""
    assert (tmp_path / "a.txt").read_text() == run("report", "-s", capture).stdout


@pytest.mark.parametrize(("lines", "columns"), [(24, 120), (24, 60), (40, 30), (0, 0)])
def test_the_top_rows_fill_the_screen(tmp_path, lines, columns):
    capture = write(tmp_path / "a.tt", [op(f"op{i}", (100 - i) * MS) for i in range(100)])
    screen = shown(capture, lines=lines, columns=columns)
    height = sum(1 + max(len(line) - 1, 0) // (columns or 999) for line in screen.splitlines())
    assert (lines or 24) - 5 <= height < (lines or 24)
    assert ("MAX" in screen) == (columns in (120, 0))

    *names, rest, _ = shares(screen)
    assert names == [f"op{i}" for i in range(len(names))]
    assert rest == f"in {100 - len(names)} more rows; `-s | less` shows all"
    hidden = sum(range(101 - len(names)))
    assert shares(screen)[rest] == pytest.approx(hidden / 50.5, abs=0.06)


@pytest.mark.parametrize(("count", "lines"), [(0, 0), (5, 6), (6, 7), (7, 7)])
def test_a_tiny_screen_still_gets_five_rows(tmp_path, count, lines):
    screen = shown(write(tmp_path / "a.tt", [op(f"op{i}", MS) for i in range(count)]), lines=2)
    assert (len(shares(screen)), "more rows" in screen) == (lines, count == 7)


def test_time_is_outside_only_while_no_thread_is_inside(tmp_path):
    events = frame_of(
        [op("a", 60 * MS), op("b", 50 * MS, start=20 * MS), op("c", MS, start=99 * MS)]
    )
    events.tid[:] = [100, 1, -1]
    screen = shown(write_frames(tmp_path / "a.tt", events))
    assert shares(screen) == {"a": 60, "b": 50, "c": 1, OUTSIDE: 29}
    assert whole(screen) == ["of 100 ms of wall time; threads add up to over 100%"]


def test_each_process_has_its_own_wall_time(tmp_path):
    idle = write(tmp_path / "a.tt", [op("a", 10 * MS), op("a", 10 * MS, start=90 * MS)])
    later = {"wall": 2 * 10**18}
    screen = shown(idle, write(tmp_path / "b.tt", [op("b", 100 * MS)], host="b", **later))
    assert shares(screen) == {"b": 50, "a": 10, OUTSIDE: 40}
    assert whole(screen) == ["of 200 ms of wall time in 2 processes"]

    screen = shown(idle, write(tmp_path / "again.tt", [op("b", 80 * MS)], **later))
    assert shares(screen) == {"b": 80, "a": 20}
    assert whole(screen) == [
        "of the time in operations only, since one process is in several captures"
    ]


def test_a_gap_is_not_taken_for_time_outside(tmp_path):
    events = [
        op("a", 10 * MS),
        op("libb.so", 35 * MS, start=5 * MS, kind=GAP),
        op("not examined", 50 * MS, start=0, kind=GAP, pid=7),
        op("a", 10 * MS, start=90 * MS),
    ]
    assert shares(shown(write(tmp_path / "a.tt", events))) == {
        "a": 20,
        OUTSIDE: 50,
        "not traced": 30,
    }


@pytest.mark.parametrize(
    ("mark", "cause"),
    [
        (op("", None, kind=LOST, count=5), "events were lost"),
        (op("between windows", MS, kind=GAP), "only windows were traced"),
        (op("not examined", MS, kind=GAP, pid=0), "some processes were not followed"),
    ],
)
def test_no_time_outside_is_claimed_where_operations_are_missing(tmp_path, mark, cause):
    screen = shown(write(tmp_path / "a.tt", [op("a", MS), mark, op("a", MS, start=90 * MS)]))
    assert shares(screen) == {"a": 100}
    assert whole(screen) == [f"of the time in operations only, since {cause}"]


def test_an_operation_that_never_comes_is_not_outside(tmp_path):
    outer = op("outer", 100 * MS, op("a", 10 * MS), op("a", 10 * MS, start=90 * MS))
    assert shares(shown(write(tmp_path / "a.tt", [outer]), "--count", 2)) == {"a": 20, OUTSIDE: 0}


def test_samples_leave_nothing_outside(tmp_path):
    events = [sample("mm"), sample("[python]", start=90 * MS)]
    capture = write(tmp_path / "a.tt", events, kinds=SAMPLED_KINDS)
    assert shown(capture, "-v", "sample") == run("report", "-s", capture, "-v", "sample").stdout


def test_probes_and_the_rest_make_up_a_real_job_s_time(job, tmp_path):
    capture = tmp_path / "run.tt"
    trace(job, "steps 20", "-o", capture, command=["record"])
    steps = report(capture, "-n", "step", "-f", "json").events
    wall = steps[-1]["time_ns"] + steps[-1]["duration_ns"] + steps[-1]["probe_ns"]
    probes = 100 * sum(step["probe_ns"] for step in steps) / (wall - steps[0]["time_ns"])
    parts = shares(shown(capture))
    assert parts.get("in probes", 0) == pytest.approx(probes, abs=0.1)
    assert sum(parts.values()) == pytest.approx(100, abs=0.4)


def test_the_rest_of_a_table_of_memory_has_its_live_bytes(tmp_path):
    def allocating(number):
        block = op("alloc", None, kind=MEMORY, address=number, bytes=1024, live_bytes=1024 * number)
        return op(f"op{number}", MS, block)

    capture = write(tmp_path / "a.tt", map(allocating, range(1, 9)), kinds=1 << EXEC | 1 << MEMORY)
    screen = shown(capture, "--memory", lines=2)
    assert "\n3.00 KiB live in 3 more rows;" in screen and OUTSIDE not in screen
