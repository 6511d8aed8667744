"""JSON and CSV as other programs read them, and the options as people type them."""

import csv
import json
import os
import pty
import subprocess

import pytest
from captures import op, record, summary, tensor, write
from harness import report, run, trace


def test_a_repeated_attribute_has_its_last_value(job, tmp_path):
    capture = record(job, "repeats 5000", tmp_path / "run.tt")
    event = dict(json.loads(report(capture, "-f", "json").lines[1], object_pairs_hook=list))
    assert event["attributes"] == [("impl", "plain"), ("flops", 5000), ("k\ufffd", 2)]
    [row] = summary(capture)["rows"]
    assert row["gflops"] == pytest.approx(5000 / row["total_ns"])


def test_a_target_cannot_pose_as_another_machine(tmp_path):
    paths = [write(tmp_path / host, [op("a", 1, hostname="forged")], host=host) for host in "ab"]
    assert [row["host"] for row in summary(*paths, "--by", "process")["rows"]] == ["a", "b"]


def test_a_formula_is_guarded_after_a_space(job):
    assert trace(job, "repeats 1").columns("name") == [("' =1+1",)]


@pytest.mark.parametrize("options", [[], ["-s", "-f", "csv"]], ids=["lines", "summary"])
def test_only_formulas_are_guarded(tmp_path, options):
    formulas = ["=1", "  +1", " -1,2", "\u00a0@a", "\u3000 =1", "\uff1d1", " \uff20a"]
    plain = [" a=1", " ", "\u00e9=1", "\uff21"]
    capture = write(tmp_path / "a.tt", [op(name, 1) for name in formulas + plain])
    names = [row["name"] for row in report(capture, *options).rows]
    assert names == ["'" + name for name in formulas] + plain


def test_csv_is_csv_on_a_terminal_too(job, tmp_path):
    capture = record(job, "steps 1", tmp_path / "run.tt")
    screen, terminal = pty.openpty()
    options = {"capture_output": False, "stdout": terminal, "stderr": subprocess.DEVNULL}
    assert run("report", capture, "-f", "csv", **options).returncode == 0
    os.close(terminal)
    with open(screen) as lines:
        expected = report(capture).lines
        assert [next(lines).rstrip("\n") for _ in expected] == expected


@pytest.mark.parametrize("key", ["shape", "thread"])
def test_a_summary_as_csv_has_the_rows_of_json(tmp_path, key):
    inner = op('a "b",\n', 300, tensors=[tensor(2, 3)], flops=900)
    capture = write(tmp_path / "a.tt", [op("c", 1001, inner), op("c", 2), op("moment", None)])
    rows = list(csv.DictReader(report(capture, "--by", key, "-f", "csv").lines, strict=True))
    assert [{name: text for name, text in row.items() if text} for row in rows] == [
        {name: str(value).replace("\n", "\\x0a") for name, value in row.items()}
        for row in summary(capture, "--by", key)["rows"]
    ]


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        ("mm,relu", ["mm", "relu"]),
        (" M? , re*,", ["mm", "relu"]),
        ("x,y", ["x", "x,y"]),
        ("x\\,y", ["x,y"]),
        ("*<float, 4>,mm", ["mm", "gemm<float, 4>"]),
        ("[m,x]", ["x"]),
    ],
)
def test_names_are_a_list_but_may_have_commas(tmp_path, typed, names):
    every = "mm", "relu", "x", "x,y", "gemm<float, 4>", "gemm<float", ""
    capture = write(tmp_path / "a.tt", [op(name, 1) for name in every])
    assert [row["name"] for row in report(capture, "-n", typed).rows] == names


def test_a_list_of_names_in_a_live_trace(job):
    assert trace(job, "steps 1", "-n", "fc,step").columns("name") == [("fc",), ("fc",), ("step",)]
