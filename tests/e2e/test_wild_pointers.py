"""A pointer that cannot be read gives an event marked `cut`, and the job runs on."""

import errno

import pytest
from harness import PROGRAMS, Target, build, trace

SPANS = ["shape", "strides", "device", "key", "text", "long text", "numbers", "list"]
STEPS = ["coordinates", "value", "tag", "step"]
FORMAT = "%d%% %*ld %.1Lf %f %s"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(PROGRAMS / "wild.c", tmp_path_factory.mktemp("built") / "wild")


@pytest.fixture
def target(program):
    with Target(program) as target:
        yield target


def traced(target, request):
    return trace(target, request, "-v", "all", "-f", "json")


@pytest.mark.parametrize(
    ("misuse", "text"),
    [
        ("at 8", "(unreadable)"),
        ("at -8", "(unreadable)"),
        ("at 0x4141414141414140", "(unreadable)"),
        ("protected 0", "(unreadable)"),
        ("protected 1", "(unreadable)"),
        ("straddling 4", "xxxx"),
    ],
)
def test_every_pointer_of_every_macro(target, misuse, text):
    assert target.ask(misuse) == ["1"]
    result = traced(target, misuse)
    assert result.answer == ["1"]
    assert [event["name"] for event in result.events] == [text, *SPANS, *STEPS, FORMAT, text]
    assert all(event["cut"] for event in result.events)
    assert all(event["attributes"]["after"] == 1 for event in result.events[: len(SPANS) + 1])


@pytest.mark.parametrize("refusal", [None, errno.EPERM])
def test_what_ends_with_its_page_is_whole_even_if_seccomp_refuses_the_check(target, refusal):
    if refusal:
        target.ask(f"forbid_checks {refusal}")
    shape, name, message = events = traced(target, "up_to_the_edge").events
    assert not any(event.get("cut") for event in events)
    assert shape["tensors"][0]["shape"] == [2, 3]
    assert name["name"] == name["attributes"]["key"] == "name"
    assert message["name"] == "aaa aa   0.5 d  |"


def test_a_page_that_was_readable_for_an_earlier_event(target):
    assert [event["name"] for event in traced(target, "unmapped").events] == [
        "mapped",
        "(unreadable)",
    ]
