"""Totals by the context that a capture has."""

import csv
import json

import pytest
from captures import MS, by, op, summary, within, write
from harness import report, run

STACK = [("model.py", "forward", 7), ("train.py", "<module>", 41)]


def layer(module, duration, line="model.py:7", phase="forward"):
    operation = op("linear", duration, op("gemm", duration // 2))
    return within(operation, STACK, line=line, module=module, phase=phase)


@pytest.fixture
def capture(tmp_path):
    operations = [layer("Net.h.0.fc1", MS), layer("Net.h.10.fc1", 2 * MS)]
    operations += [layer("Net.h.0.fc2", 4 * MS, "model.py:8", "backward"), op("add", 8 * MS)]
    return write(tmp_path / "a.tt", operations)


def times(key, *arguments):
    return {row.get(key): row["self_ns"] // MS for row in summary(*arguments)["rows"]}


def test_each_key(capture):
    assert times("line", capture, "--by", "line") == {None: 8, "model.py:8": 4, "model.py:7": 3}
    assert times("phase", capture, "--by", " Phase") == {None: 8, "backward": 4, "forward": 3}
    assert times("module", capture, "--fold") == {None: 8, "Net.h.*.fc2": 4, "Net.h.*.fc1": 3}
    row = by("self_ns", summary(capture, "--by", "module"))[2 * MS]
    assert (row["module"], row["calls"], row["total_ns"]) == ("Net.h.10.fc1", 1, 2 * MS)


def test_a_graphs_node_is_a_module(tmp_path):
    nodes = [op("MUL_MAT", MS, op("sgemm", MS), node=f"ffn_up-{index}") for index in (4, 15)]
    capture = write(tmp_path / "a.tt", nodes)
    assert times("module", capture, "--by", "module") == {"ffn_up-4": 1, "ffn_up-15": 1}
    assert times("module", capture, "--fold") == {"ffn_up-*": 2}


def test_events_have_the_stack_and_keys(capture):
    event = report(capture, "-f", "json").events[0]
    assert [tuple(frame.values()) for frame in event["stack"]] == [
        ("model.py", 7, "forward"),
        ("train.py", 41, "<module>"),
    ]
    attributes = report(capture, "--python").rows[0]["attributes"]
    assert attributes == "line:model.py:7 module:Net.h.0.fc1 phase:forward"


def test_a_hostile_name_stays_text(tmp_path):
    capture = write(tmp_path / "a.tt", [layer('a,"b\n\x1b[2J', MS)])
    (row,) = csv.DictReader(report(capture, "--by", "module", "-f", "csv").lines)
    assert row["module"] == 'a,"b\\x0a\\x1b[2J'
    assert report(capture, "--by", "module").lines[1].endswith(' a,"b\\x0a\\x1b[2J')


def test_a_capture_without_context_says_so(tmp_path):
    lines = report(write(tmp_path / "a.tt", [op("add", MS)]), "--by", "line").lines
    assert any(line.startswith("line: no operation has one") for line in lines)


def test_diff_names_the_module_that_got_slower(tmp_path):
    old = write(tmp_path / "a.tt", [layer("Net.a", MS), layer("Net.b", MS)])
    new = write(tmp_path / "b.tt", [layer("Net.a", MS), layer("Net.b", 3 * MS)])
    first = json.loads(run("diff", old, new, "--by", "module", "-f", "json").stdout)["rows"][0]
    assert first["module"] == "Net.b"
    assert "+2.00 ms" in run("diff", old, new, "--by", "module").stdout.splitlines()[1]


def test_fold_needs_modules(capture):
    result = run("report", capture, "--fold", "--by", "line")
    assert result.returncode == 2 and "--by module" in result.stderr
