"""`diff` on written captures that have steps and samples."""

import json

import pytest
from captures import GAP, MS, SAMPLED_KINDS, STEP, USAGE, op, sample, tensor, within, write
from captures import SAMPLE as SAMPLE_KIND
from harness import run

TICK = 10 * MS
ONLY_SAMPLES = 1 << SAMPLE_KIND | 1 << USAGE


def part(name, ticks, line=1, file="/main/train.py", module="", **attributes):
    """Some time of a thread's, in an operation or in a state."""
    return name, ticks, file, line, module, attributes


MM = part("mm", 5)


def loop(*turns, mark="optimizer"):
    """Each turn is a list of parts. Its step has all of them, or as a call only the operations."""
    events, clock = [], 100 * MS
    for parts in turns:
        start, operations = clock, []
        for name, ticks, file, line, module, attributes in parts:
            if operation := attributes.get("operation", name.strip("[") == name and name):
                operations.append((operation, clock, clock + ticks * TICK))
            for _ in range(ticks):
                event = sample(name, TICK, start=clock, **attributes)
                texts = {"line": f"{file}:{line}", **({"module": module} if module else {})}
                events.append(within(event, [(file, "main", line)], **texts))
                clock += TICK
        if operations:
            name, first, last = operations[0][0], operations[0][1], operations[-1][2]
            events.append(op(name, last - first, start=first))
            start, end = (start, clock) if mark == "optimizer" else (first, last)
            fields = {"kind": STEP, "marked_by": mark, "tensors": [tensor(len(name))]}
            events.append(op("Net", end - start, start=start, **fields))
    return events


def train(*parts, count=20):
    return loop(*[parts] * count)


def serve(*parts, count=20):
    return loop(*[parts] * count, mark="module")


@pytest.fixture
def diff(tmp_path):
    def compare(old, new, *options, kinds=SAMPLED_KINDS):
        paths = [write(tmp_path / n, e, kinds=kinds) for n, e in (("a.tt", old), ("b.tt", new))]
        return run("diff", *paths, "--fail-over", "10%", *options)

    return compare


def table_of(result):
    return json.loads(result.stdout)


def test_time_lost_in_python_fails_and_is_named_by_its_line(diff):
    result = diff(train(MM, count=10), train(MM, part("[python]", 2, line=7)))
    assert result.stdout.splitlines() == [
        " CHANGE      %     OLD     NEW     CALLS  RUNTIME  NAME      LINE",
        "+400 ms           0 ns  400 ms                     [python]  /main/train.py:7",
        "   0 ns  +0.0%  1.00 s  1.00 s  10 -> 20  rt       mm",
        "",
        "whole of operations: 1.00 s -> 1.00 s, +0.0%",
        "OLD times are multiplied by 2, to match the calls of NEW",
        "rows without calls are estimates, from the samples in steps",
        "",
        "  CHANGE       %      OLD      NEW     STEPS  MEAN WALL TIME OF  TENSORS",
        "+20.0 ms  +40.0%  50.0 ms  70.0 ms  10 -> 20  Net                in:f32:2",
        "",
        "a step: 50.0 ms -> 70.0 ms, +40.0%, give or take 1.68 ms",
        "of which: on a core 50.0 ms -> 70.0 ms, blocked 0 ns -> 0 ns",
        "left out: without a core 0 ns -> 0 ns",
    ]
    assert (result.returncode, result.stderr) == (
        1,
        "tensortrace: a step is 40.0% slower, more than the 10% allowed; "
        "the most time was lost in [python] at /main/train.py:7\n",
    )


SLEEP = part("[blocked]", 4, line=9)
STARVED = part("[preempted]", 20, operation="mm")
LONG = part("longer", 20)


@pytest.mark.parametrize(
    ("old", "new", "options", "culprit"),
    [
        (train(MM), train(MM, count=50), [], None),
        (train(MM), train(MM, count=50), ["--unscaled"], "mm"),
        (train(MM), train(MM, SLEEP), [], "[blocked] at /main/train.py:9"),
        (train(MM), train(MM, SLEEP), ["-n", "mm"], None),
        (train(MM), train(part("mm", 7)), [], "mm"),
        (train(MM), train(MM, STARVED), [], None),
        (train(MM), train(MM, STARVED), ["-n", "mm"], None),
        (train(MM, STARVED), train(MM), [], None),
        (train(MM), train(part("mm", 7), STARVED), [], "mm"),
        (train(MM), train(MM, STARVED, SLEEP), [], "[blocked] at /main/train.py:9"),
        (train(MM), loop([part("[python]", 90)], *[[MM]] * 20, [part("[native]", 90)]), [], None),
        (serve(MM), serve(SLEEP, MM), [], None),
        (serve(MM), serve(part("[python]", 2), MM), [], "[python] at /main/train.py:1"),
        (
            serve(MM),
            serve(part("[blocked]", 4, module="Net"), MM),
            [],
            "[blocked] at /main/train.py:1",
        ),
        (serve(SLEEP, MM, count=3), serve(SLEEP, MM, count=50), [], None),
    ],
    ids=[
        "more steps",
        "more steps, unscaled",
        "a sleep",
        "a sleep, with operations selected",
        "an operation",
        "a neighbour",
        "a neighbour, with operations selected",
        "a neighbour that left",
        "an operation and a neighbour",
        "a sleep and a neighbour",
        "start-up and shutdown",
        "an idle server",
        "work between calls",
        "a wait in a module",
        "more calls",
    ],
)
def test_fail_over(diff, old, new, options, culprit):
    result = diff(old, new, *options)
    assert result.returncode == bool(culprit)
    assert result.stderr.endswith(f"was lost in {culprit}\n") if culprit else not result.stderr


def test_cold_caches_of_an_idle_server_blame_no_operation(diff):
    old, new = ([op("t", time, start=0)] * 20 for time in (MS, 3 * MS))
    assert diff(old + serve(MM), new + serve(MM)).stderr.startswith("tensortrace: t is 200.0%")
    assert diff(old + serve(MM), new + serve(SLEEP, MM)).returncode == 0


def test_time_without_a_core_is_told_apart(diff):
    table = table_of(diff(train(MM), train(MM, STARVED), "-f", "json"))
    [row] = table["rows"]
    assert (row["old_ns"], row["new_ns"]) == (1000 * MS, 5000 * MS)
    for each in row, table, table["steps"]:
        assert each["old_cpu_ns"] == pytest.approx(each["new_cpu_ns"]) == 1000 * MS
    assert table["steps"]["new_preempted_ns"] == 4000 * MS


def test_another_mix_of_steps_is_no_change(diff):
    python = part("[python]", 1)
    old = loop(*[[MM, python]] * 40, *[[LONG, python]] * 4)
    new = loop(*[[MM, python]] * 10, *[[LONG, python]] * 10)
    steps = table_of(diff(old, new, "-f", "json"))["steps"]
    assert steps["old_ns"] == steps["new_ns"] == 2700 * MS
    assert [(group["old_count"], group["new_count"]) for group in steps["groups"]] == [
        (4, 10),
        (40, 10),
    ]


def test_steps_of_other_shapes_are_compared_with_those_that_vanished(diff):
    steps = table_of(diff(train(MM, count=5), train(LONG), "-f", "json"))["steps"]
    assert (steps["old_ns"], steps["new_ns"]) == (1000 * MS, 4000 * MS)


def test_one_stall_warns_and_passes(diff):
    result = diff(train(MM), loop(*[[MM]] * 19, [MM, part("[python]", 50)]))
    assert result.returncode == 0 and "chance could explain" in result.stderr


def test_the_period_is_found_when_no_running_samples_are_adjacent(diff, tmp_path):
    def sleeping(wait):
        events = []
        for start in range(0, 20 * (wait + TICK), wait + TICK):
            events.append(sample("[blocked]", wait, start=start, wait="sleep"))
            events.append(sample("mm", TICK, start=start + wait))
            events.append(op("mm", TICK, start=start + wait))
            events.append(op("Net", wait + TICK, start=start, kind=STEP, marked_by="optimizer"))
        return events

    result = diff(sleeping(50 * MS), sleeping(70 * MS), "-f", "json")
    assert result.returncode == 1
    assert table_of(result)["steps"]["error_ns"] < 20 * TICK
    assert table_of(run("profile", tmp_path / "a.tt", "-f", "json"))["sample_hz"] == 100


def test_a_line_that_moved_is_not_blamed(diff):
    old = train(MM, part("[python]", 6, line=7))
    edited = [part("[python]", ticks, line, "/branch/train.py") for ticks, line in ((2, 7), (6, 8))]
    rows = table_of(diff(old, train(MM, *edited), "-f", "json"))["rows"]
    assert rows[0]["line"] == "/branch/train.py:7" and rows[0]["old_ns"] == 0
    [moved] = [row for row in rows if "old_line" in row]
    assert (moved["old_line"], moved["line"]) == ("/main/train.py:7", "/branch/train.py:8")
    assert moved["old_ns"] == moved["new_ns"]


def test_work_in_a_gap_is_charged_to_no_call(diff):
    new = loop(*[[MM]] * 10, [part("[python]", 90)], *[[MM]] * 10, mark="module")
    new.insert(70, op("between windows", 900 * MS, kind=GAP, start=600 * MS, pid=0))
    steps = table_of(diff(serve(MM), new, "-f", "json"))["steps"]
    assert steps["new_count"] == 18 and steps["new_ns"] == steps["old_ns"]


def test_captures_of_samples_compare_operations_by_them(diff):
    result = diff(train(MM), train(part("mm", 7)), "-f", "json", kinds=ONLY_SAMPLES)
    [row] = table_of(result)["rows"]
    assert (row["state"], row["old_ns"], row["new_ns"]) == ("operation", 1000 * MS, 1400 * MS)
    assert result.stderr.endswith("was lost in mm at /main/train.py:1\n")
    result = diff(train(MM), train(MM), "-n", "mm", kinds=ONLY_SAMPLES)
    assert result.returncode == 1 and "is compared by its steps" in result.stderr


def test_turns_are_not_compared_with_calls(diff):
    result = diff(train(MM), serve(MM), "-f", "json")
    assert "steps" not in table_of(result) and "only operations are compared" in result.stderr


def test_named_steps_need_no_samples(diff):
    old, new = ([op("fc", MS, start=i * gap) for i in range(9)] for gap in (2 * MS, 3 * MS))
    assert diff(old, new).returncode == 0
    assert diff(old, new, "--step", "fc").stderr.startswith("tensortrace: a step is 50.0% slower")


def test_the_failure_names_the_first_row_too(diff):
    old = [op("conv", 100 * MS), op("pool", 4 * MS)]
    assert diff(old, [op("conv", 108 * MS), op("pool", 6 * MS)]).stderr == (
        "tensortrace: pool is 50.0% slower, more than the 10% allowed; "
        "the most time was lost in conv\n"
    )
