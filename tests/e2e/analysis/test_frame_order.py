"""Frames that are whole, but not where the recorder put them."""

import shutil
from pathlib import Path

import captures
import pytest
from captures import GAP, PREAMBLE, count_events
from harness import Target, Tracer, report, run, wait_until


@pytest.fixture(scope="module")
def recordings(job_program, tmp_path_factory):
    """Two captures of one run: each frame with events has as many as its twin in the other."""
    paths = [tmp_path_factory.mktemp("captures") / "run.tt" for _ in range(2)]
    with (
        Target(job_program) as job,
        Tracer(job, "-o", paths[0], command=["record"]) as one,
        Tracer(job, "-o", paths[1], command=["record"]) as other,
    ):
        for count in 1, 2, 3:
            job.ask("dump 1")
            wait_until(lambda n=count: all(report(path).shown == n for path in paths))
        one.stop()
        other.stop()
    return paths


def frames_of(path, old=False):
    """The frames before the events, the three with events, and the last."""
    frames = [frame for frame, _ in captures.read(path)]
    for frame in frames if old else []:
        frame.ClearField("capture_id")
        frame.ClearField("number")
    assert [count_events(frame) for frame in frames[-5:]] == [0, 1, 1, 1, 0]
    return frames[:-4], frames[-4:-1], frames[-1]


def play(folder, *frames):
    (folder / "a.tt").write_bytes(PREAMBLE + captures.compress(*frames))
    return report(folder / "a.tt", "-f", "json")


def outline(trace, whole):
    """Each event's place in the whole capture, and `-` for each one lost."""
    times = [event["time_ns"] for event in whole.events]
    return "".join(
        "-" * event["count"] if event["kind"] == "lost" else str(times.index(event["time_ns"]))
        for event in trace.events
    )


@pytest.mark.parametrize("old", [False, True], ids=["numbered", "as 0.1.0 wrote"])
@pytest.mark.parametrize(
    ("order", "shown", "cause"),
    [
        ("0012", "012", "repeated"),
        ("0112", "012", "repeated"),
        ("012012", "012", "repeated"),
        ("02", "0-2", "missing"),
        ("01", "01-", "missing"),
        ("102", "-12", "missing or out of order"),
    ],
)
def test_each_event_is_shown_once_or_lost(recordings, tmp_path, old, order, shown, cause):
    head, body, last = frames_of(recordings[0], old)
    whole = play(tmp_path, *head, *body, last)
    assert (whole.status, whole.shown, len(whole.messages)) == (0, 3, 1)
    played = play(tmp_path, *head, *(body[int(index)] for index in order), last)
    assert outline(played, whole) == shown
    assert played.status == 1 and f"where a frame is {cause}" in played.messages[0]


def test_each_frame_of_the_sample_of_format_1_may_be_repeated(tmp_path):
    sample = Path(__file__).with_name("format-1.tt")
    frames = [frame for frame, _ in captures.read(sample)]
    played = play(tmp_path, *(frame for frame in frames[:-1] for _ in range(2)), frames[-1])
    assert played.output == report(sample, "-f", "json").output
    assert played.status == 1 and "where a frame is repeated" in played.messages[-2]


def test_a_repeated_gap_counts_once(recordings, tmp_path):
    head, body, last = frames_of(recordings[0])
    body[2].descriptions[0].kind, last.events_before = GAP, 2
    played = play(tmp_path, *head, *body, body[2], last)
    assert [event["kind"] for event in played.events] == ["tensor", "tensor", "gap"]


@pytest.mark.parametrize(("old", "old_stranger"), [(False, False), (False, True), (True, False)])
def test_a_frame_of_another_capture_is_left_out(recordings, tmp_path, old, old_stranger):
    head, body, last = frames_of(recordings[0], old)
    stranger = frames_of(recordings[1], old_stranger)[1][1]
    played = play(tmp_path, *head, body[0], stranger, body[2], last)
    assert outline(played, report(recordings[0], "-f", "json")) == "0-2"
    assert played.status == 1 and "a frame belongs to another capture" in played.messages[0]


@pytest.mark.parametrize("old", [False, True], ids=["numbered", "as 0.1.0 wrote"])
def test_a_capture_joined_to_one_that_was_cut_short(recordings, tmp_path, old):
    (head, body, _), other = (frames_of(path, old) for path in recordings)
    parts = [*head, body[0]], [*other[0], *other[1], other[2]]
    (tmp_path / "a.tt").write_bytes(b"".join(PREAMBLE + captures.compress(*part) for part in parts))
    played = report(tmp_path / "a.tt")
    assert (played.status, played.shown, played.lost) == (1, 1, 0)
    assert "give joined captures as separate files" in played.messages[0]


def test_a_capture_given_twice_is_refused(recordings, tmp_path):
    written = captures.write(tmp_path / "written.tt", [captures.op("a", 1)])
    for one, again in (written, written), (recordings[0], shutil.copy(recordings[0], tmp_path)):
        result = run("report", one, recordings[1], again)
        assert (result.returncode, result.stdout) == (1, "")
        assert (
            result.stderr == f"tensortrace: {one} and {again} are the same capture; give it once\n"
        )
    assert report(*recordings).shown == 6
