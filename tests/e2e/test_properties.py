"""What must hold for any events and any selection. Each case follows from its seed."""

import contextlib
import random

import pytest
from captures import record, renumbered
from harness import PROGRAMS, Target, Tracer, build, frozen, report, trace

EVERYTHING = "-v", "all", "--values"
WORDS = """1 2 all warn check dispatch info profile_create profile_exec profile_externals call
    tensor compile debuginfo=3 debuginfo=15 debuginfo=17 filter=conv filter=mat|graph"""
COMPONENTS = "primitive matmul convolution reorder graph attention other 0x8000000000000000"


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    source = PROGRAMS / "arbitrary.c"
    with Target(build(source, tmp_path_factory.mktemp("any") / "arbitrary")) as running:
        yield running


@pytest.fixture(scope="module")
def whole(target, tmp_path_factory):
    return record(target, "emit 1", tmp_path_factory.mktemp("any") / "whole.tt", *EVERYTHING)


def timeless(events):
    return [{**event, "time_ns": 0} for event in renumbered(events)]


@pytest.mark.parametrize("seed", range(2, 6))
def test_a_capture_gives_back_what_was_recorded(target, tmp_path, seed):
    outputs = [["-f", "json"], [], ["-f", "native"], ["--by", "shape", "-f", "json"]]
    with contextlib.ExitStack() as stack:
        live = [stack.enter_context(Tracer(target, *EVERYTHING, *output)) for output in outputs]
        capture = record(target, f"emit {seed}", tmp_path / "run.tt", *EVERYTHING)
        live = [tracer.stop() for tracer in live]
    played = [report(capture, *EVERYTHING, *output) for output in outputs]

    assert played[0].shown > 500
    assert renumbered(played[0].events) == renumbered(live[0].events)
    assert [each.output for each in played[1:]] == [each.output for each in live[1:]]


def kernels_selection(chance):
    """Options that gates and BPF apply in full."""
    options = ["-v", ",".join(["1", *chance.sample(WORDS.split(), chance.randrange(4))])]
    names = chance.sample(COMPONENTS.split(), chance.randrange(4))
    if names:
        options += ["-c", ",".join(chance.choice(["", "", "-"]) + name for name in names)]
    return options + chance.choice([[], [], ["--min-time", "100ns"], ["--min-time", "301ns"]])


def any_selection(chance):
    more = [["-n", "*a*"], ["-n", "b*"], ["--depth", 1], ["--depth", 2], ["--values=3"]]
    chosen = chance.sample(more, chance.randrange(3))
    return kernels_selection(chance) + [word for option in chosen for word in option]


@pytest.mark.parametrize("seed", range(20))
def test_a_live_selection_is_that_of_user_space_alone(target, whole, seed):
    options = [*any_selection(random.Random(seed)), "-f", "json"]
    live = trace(target, "emit 1", *options)
    assert timeless(live.events) == timeless(report(whole, *options).events), options


def test_spans_that_begin_on_one_tick_are_told_apart(target, whole):
    """The other tracer puts unselected spans in the batches; --min-time holds back their ends."""
    options = "--min-time", "100ns", "-f", "json"
    with Tracer(target, "-v", "all"):
        live = trace(target, "emit 1", *options)
    assert timeless(live.events) == timeless(report(whole, *options).events)


@pytest.mark.parametrize("seed", range(30, 38))
def test_the_kernel_counts_as_lost_what_user_space_would_have_shown(target, whole, seed):
    """Another tracer opens every gate, so that the choice is BPF's alone."""
    options = kernels_selection(random.Random(seed))
    with Tracer(target, "-v", "all"), Tracer(target, "--buffer", "16K", *options) as tracer:
        with frozen(tracer.pid):
            for _ in range(3):
                target.ask("emit 1")
        result = tracer.stop()
    assert result.lost > 0
    assert result.shown + result.lost == 3 * report(whole, *options).shown, options
