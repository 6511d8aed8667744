"""torch.distributed over gloo, against PyTorch's flight recorder and its profiler."""

import json
import math

import pytest
from harness import Tracer, end_of, trace
from ranks import Ranks

RECORDER_OFF = {"TORCH_FR_BUFFER_SIZE": "0"}
ELEMENT_BYTES = {"f32": 4, "f64": 8, "i32": 4, "i64": 8, "u8": 1}
TRANSFERS = "gloo:send", "gloo:recv", "gloo:recvAnySource"


def collectives(job, request, *options):
    """Of each rank, in the order of their submission."""
    events = trace(job, request, "-c", "collective", "-f", "json", *options).events
    events.sort(key=lambda event: event["time_ns"])
    assert {event["status"] for event in events} == {"ok"}
    return [[event for event in events if event["pid"] == pid] for pid in job.pids]


def inputs(event):
    return [each for each in event.get("tensors", []) if each["role"] == "in"]


def shapes(tensors):
    return [each["shape"] for each in tensors]


def comparable(group, name, seq, sizes):
    """One version of the recorder stacks a scatter's inputs."""
    return group, name, seq, sum(map(math.prod, sizes)) if name == "gloo:scatter" else sizes


def printed(job, request, rank):
    lines = (json.loads(line) for line in job.ask(request))
    return [rest for own, *rest in lines if own == rank]


@pytest.fixture(scope="module", params=["pypi", "conda"])
def recording(request):
    with Ranks(request.param, "collectives.py", 3) as job:
        yield job


@pytest.mark.parametrize("work", ["everything", "composite"])
def test_they_equal_the_flight_recorders(recording, work):
    before = [len(printed(recording, "recorded", rank)) for rank in range(3)]
    for rank, events in enumerate(collectives(recording, work)):
        entries = printed(recording, "recorded", rank)[before[rank] :]
        assert len(entries) >= 4
        assert [
            comparable(event["attributes"]["group"], event["name"], seq, shapes(inputs(event)))
            for event in events
            if (seq := event["attributes"].get("seq"))
        ] == [comparable(*entry) for *entry, is_transfer in entries if not is_transfer]


@pytest.mark.parametrize(
    ("build", "env"), [("pypi-2.4", {}), ("debian", {}), ("pypi", RECORDER_OFF)]
)
def test_without_a_recorder_they_equal_the_profilers(build, env):
    with Ranks(build, "collectives.py", 3, env=env) as job:
        traced = collectives(job, "everything")
        profiled = [json.loads(line) for line in job.ask("profiled")]
    numbers = set()
    for rank, events in enumerate(traced):
        assert {event["attributes"]["rank"] for event in events} == {rank}
        # The profiler takes what is received for an input, and has no order among gloo's threads.
        assert sorted(
            [each["name"], shapes(each["tensors"] if each["name"] in TRANSFERS else inputs(each))]
            for each in events
        ) == sorted(rest for own, *rest in profiled if own == rank)
        whole = [each["attributes"] for each in events if each["attributes"]["group_size"] == 3]
        numbers.add(tuple(each["seq"] for each in whole if "seq" in each))
    [seqs] = numbers
    assert seqs == tuple(range(seqs[0], seqs[0] + 22))
    assert seqs[0] > 12


def test_attributes_and_context(recording):
    ranks = collectives(recording, "everything", "--python")
    for rank, events in enumerate(ranks):
        for event in events:
            counted = inputs(event) or event.get("tensors", [])
            size = sum(math.prod(each["shape"]) * ELEMENT_BYTES[each["dtype"]] for each in counted)
            assert event["attributes"]["bytes"] == size
            assert event["attributes"]["rank"] == rank
            assert "collectives.py:" in event["line"]
        assert [each["phase"] for each in events[:4]] == ["forward"] * 2 + ["backward"] * 2
    transfers = [
        [
            (each["name"], each["attributes"].get("peer"))
            for each in own
            if each["name"] in TRANSFERS
        ]
        for own in ranks
    ]
    assert transfers == [
        [("gloo:send", 2), ("gloo:send", 1)],
        [("gloo:recvAnySource", None)],
        [("gloo:recv", 0)],
    ]
    [pair] = [each["attributes"] for each in ranks[2] if each["attributes"]["group"] != "0"]
    assert (pair["group_size"], pair["group_rank"], pair["rank"]) == (2, 1, 2)


def test_one_lasts_from_its_enqueueing_until_all_have_come(recording):
    with Tracer(recording, "-c", "collective", "-f", "json") as tracer:
        recording.ask("late")
        recording.ask("join")
        first, *others = sorted(tracer.stop().events, key=lambda event: event["time_ns"])
    assert (first["pid"], len(others)) == (recording.pids[0], 2)
    assert all(first["time_ns"] < other["time_ns"] < end_of(first) for other in others)


def test_one_that_still_waits_is_unfinished(recording):
    [event] = trace(recording, "late", "-c", "collective", "-f", "json").events
    recording.ask("join")
    assert (event["name"], event["status"]) == ("gloo:all_reduce", "unfinished")
