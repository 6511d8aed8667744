"""A target may put any bytes in a packet."""

import csv

import pytest
from harness import PROGRAMS, Target, build, trace


@pytest.fixture(scope="module")
def forger(tmp_path_factory):
    source = PROGRAMS / "forged.c"
    with Target(build(source, tmp_path_factory.mktemp("forged") / "forged")) as target:
        yield target


def forge(target, form):
    """The buffer holds it all, however slowly the tracer reads."""
    options = ["-v", "all", "--var", "*", "--values", "--buffer", "256M", "-f", form]
    return trace(target, "forge 10000", *options)


def test_json_stays_json(forger):
    events = forge(forger, "json").events
    (honest,) = (event for event in events if event["name"] == "honest")
    assert honest["tensors"][0]["values"] == [[1, 2, 3], [4, 5, 6]]
    assert sum(event.get("cut", False) for event in events) > 100


def test_each_event_stays_one_row(forger):
    result = forge(forger, "verbose")
    assert [len(row) for row in csv.reader(result.lines[1:], strict=True)] == [12] * result.shown


def test_native_lines_hold_no_control_characters(forger):
    result = forge(forger, "native")
    assert "TensorBuffer: [[1, 2, 3], [4, 5, 6]] shape=(2, 3)" in result.lines
    assert min(result.output.replace(b"\n", b"")) >= ord(" ")
