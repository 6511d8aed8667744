"""--find in an instrumented program."""

import pytest
from harness import PROGRAMS, Target, build, report, run, trace

HEALTHY, FAILS_IN_LAYER_1, GIVEN_A_NAN = 100, 15, -1


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    source = PROGRAMS / "nans.c"
    with Target(build(source, tmp_path_factory.mktemp("find") / "nans", "-lm")) as running:
        yield running


def find(target, request, *options, sought="nan"):
    return trace(target, request, "--find", sought, "-f", "json", *options)


def test_one_nan_is_traced_to_the_innermost_operation(target):
    result = find(target, f"model {FAILS_IN_LAYER_1}")
    (finding,) = result.events
    assert (finding["kind"], finding["name"], finding["depth"]) == ("finding", "sqrt", 2)
    assert [(each["role"], each["shape"]) for each in finding["tensors"]] == [
        ("in", [4, 3000]),
        ("out", [4, 3000]),
    ]
    assert finding["attributes"] == {
        "found": "nan",
        "tensor": "out0",
        "count": 1,
        "first": [2, 1234],
        "within": "model>layer1",
        "after": "layer0,shift",
    }
    assert result.messages[-2:] == [
        "tensortrace: scanned 26 tensors of 13 operations for nan: 1 findings",
        "tensortrace: 1 events, 0 lost",
    ]


@pytest.mark.parametrize("form", ["verbose", "native"])
def test_line_of_a_finding(target, form):
    (row,) = trace(target, f"model {FAILS_IN_LAYER_1}", "--find=NaN", "-f", form).rows
    assert (row["operation"], row["name"], row["exec_time"]) == ("finding", "sqrt", "")
    assert row["attributes"].startswith("found:nan tensor:out0 count:1 first:[2,1234] within:")


def test_healthy_run_has_no_finding(target):
    result = find(target, f"model {HEALTHY}")
    assert not result.events
    assert "scanned 26 tensors of 13 operations for nan: 0 findings" in result.messages[-2]
    assert not find(target, f"model {FAILS_IN_LAYER_1}", sought="inf").events


def test_nan_from_outside_is_no_finding_but_is_told(target):
    result = find(target, f"model {GIVEN_A_NAN}")
    assert not result.events
    assert result.messages[-2].endswith("through 13 of them; it was first seen in in0 of model")


def test_in_place_blames_the_first_operation_each_time(target):
    for _ in range(2):
        (finding,) = find(target, f"in_place {FAILS_IN_LAYER_1}").events
        attributes = finding["attributes"]
        assert (finding["name"], attributes["within"]) == ("sqrt", "model>layer1")
        assert attributes["overwritten"] == "in0"


@pytest.mark.parametrize(
    ("options", "blamed"),
    [(("--depth", 2), ["layer1"]), (("-c", "graph"), ["layer1"]), (("-n", "square"), [])],
)
def test_only_selected_operations_are_blamed(target, options, blamed):
    events = find(target, f"model {FAILS_IN_LAYER_1}", *options).events
    assert [event["name"] for event in events] == blamed


def test_with_other_events_and_values(target):
    events = find(target, f"model {FAILS_IN_LAYER_1}", "-v", 1, "--values=all").events
    assert [event["kind"] for event in events] == ["exec"] * 5 + ["finding"] + ["exec"] * 8
    finding, operation = events[5:7]
    assert [each["values"][2][1234] for each in finding["tensors"]] == [pytest.approx(-0.5), "nan"]
    assert finding["parent_id"] == operation["parent_id"]
    assert len({event["id"] for event in events}) == len(events)


@pytest.mark.parametrize(("sought", "column"), [("nan", 0), ("inf", 4)])
def test_every_type_and_layout_against_the_programs_own_count(target, sought, column):
    """The memory between a tensor's elements is full of both."""
    result = find(target, "random 300", sought=sought)
    expected = [list(map(int, line.split()))[column : column + 4] for line in result.answer]
    found = [[e["attributes"]["count"], *e["attributes"]["first"]] for e in result.events]
    assert found == [each for each in expected if each[0]]
    assert 100 < len(found) < 250
    assert {e["tensors"][0]["dtype"] for e in result.events} == {"f64", "f32", "f16", "bf16"}


def test_both_at_once_against_the_programs_own_count(target):
    result = find(target, "random 300", sought="nan,inf")
    lines = [list(map(int, line.split())) for line in result.answer]
    expected = [each for line in lines for each in (["inf", *line[4:]], ["nan", *line[:4]])]
    found = [event["attributes"] for event in result.events]
    assert [[each["found"], each["count"], *each["first"]] for each in found] == [
        each for each in expected if each[1]
    ]


@pytest.mark.parametrize("options", [["nan,inf"], [" Inf, NaN"], ["nan", "--find", "inf"]])
def test_an_infinity_and_the_nan_that_it_leads_to(target, tmp_path, options):
    path = tmp_path / "run.tt"
    result = trace(target, "overflow", "--find", *options, "-o", path, command=["record"])
    assert "for nan and inf: 2 findings" in result.messages[-2]

    def blamed(sought):
        events = report(path, "--find", sought, "-f", "json").events
        return [(event["name"], event["attributes"]["found"]) for event in events]

    assert blamed("nan,inf") == [("exp", "inf"), ("sin", "nan")]
    assert blamed("nan") == [("sin", "nan")]


def test_awkward_tensors_are_found_or_counted(target):
    result = find(target, "awkward")
    found = {event["name"]: event["attributes"] for event in result.events}
    assert {name: (each["tensor"], each["first"]) for name, each in found.items()} == {
        "scalar": ("out0", []),
        "second": ("out1", [0]),
        "edge": ("out0", [1023]),
        "doubtful": ("out0", [0]),
    }
    assert found["doubtful"]["unscanned"] == "in1,in2"
    assert result.messages[-2] == (
        "tensortrace: 6 tensors could not be scanned: 1 whose memory the runtime does not offer; "
        "2 in device memory; 1 of a quantised, 8-bit or complex type; 1 unreadable; 1 too large"
    )


def test_findings_go_through_a_capture(target, tmp_path):
    request, path = f"model {FAILS_IN_LAYER_1}", tmp_path / "run.tt"
    live = trace(target, request, "--find", "nan").lines
    trace(target, request, "--find", "nan", "-v", 1, "-o", path, command=["record"])
    assert report(path, "--find", "nan").lines == live
    assert [row["operation"] for row in report(path).rows].count("finding") == 1
    assert report(path).shown == 14
    assert not report(path, "--find", "inf").rows
    assert not report(path, "--find", "nan", "-n", "shift").rows
    assert "findings: 1" in report(path, "-s").lines

    trace(target, request, "--find", "nan", "-o", path, command=["record"])
    assert report(path).lines == live
    trace(target, request, "-o", path, command=["record"])
    assert "give `record` the same --find" in report(path, "--find", "nan").messages[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--find", "nun"], "nan"), (["--find", "nan,imf,x"], "inf"), (["--find", ","], "nan,inf")],
)
def test_wrong_usage(options, message):
    result = run("report", *options, "absent.tt")
    assert result.returncode == 2
    assert result.stderr.startswith("tensortrace: --find: ")
    assert message in result.stderr
