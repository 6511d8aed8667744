import contextlib
import os
import pty
import random
import resource
import shutil
import socket
import struct
import subprocess
import tempfile
from pathlib import Path

import captures
import pytest
from captures import (
    LOST,
    MS,
    PREAMBLE,
    by,
    count_events,
    frame,
    op,
    record,
    summary,
    write,
)
from harness import TRACER, Trace, Tracer, make_in, report, run, wait_until

SAMPLE = Path(__file__).with_name("format-1.tt")


@pytest.mark.parametrize("options", [["-n", "step", "-n", "fc"], ["--depth", "2"]], ids=" ".join)
def test_a_narrow_capture_nests_as_it_was_selected(job, tmp_path, options):
    with Tracer(job), Tracer(job, "-f", "json", *options) as tracer:
        capture = record(job, "threads 5", tmp_path / "run.tt", *options)
        live = tracer.stop()
    played = report(capture, "-f", "json")

    def places(trace):
        return sorted((event["time_ns"], event["name"], event["depth"]) for event in trace.events)

    assert places(played) == places(live) and played.shown == 45
    ids = {event["id"] for event in played.events}
    assert all(event["parent_id"] in ids for event in played.events if event["depth"])


def test_the_documented_schema_reads_a_capture(job, tmp_path):
    capture = record(job, "everything 1", tmp_path / "run.tt", "-v", "all")
    frames = [each for each, _ in captures.read(capture)]
    origin = frames[0].origin
    assert origin.host.decode() == socket.gethostname()
    assert origin.command.decode().startswith(f"tensortrace record -p {job.pid} ")
    assert [runtime.name for each in frames for runtime in each.runtimes] == [b"job"]
    assert frames[-1].last
    assert frames[-1].events_before == sum(map(count_events, frames)) > 20
    for each in frames:
        size = each.ByteSize()
        each.DiscardUnknownFields()
        assert each.ByteSize() == size


def test_frames_hold_at_most_a_mebibyte(job, tmp_path):
    capture = record(job, "names 60000", tmp_path / "run.tt")
    sizes = [each.ByteSize() for each, _ in captures.read(capture)]
    assert max(sizes) <= 1 << 20 < sum(sizes) / 2
    assert [row["name"] for row in report(capture).rows] == [f"op{i}" for i in range(60000)]


def test_an_event_larger_than_a_frame(job, tmp_path):
    with Tracer(job, "--values=500000") as tracer:
        capture = record(job, "dump 500000", tmp_path / "run.tt", "--values=500000")
        live = tracer.stop()
    assert report(capture, "--values=500000").output == live.output
    assert len(live.output) > 1 << 20


def test_a_transformer_takes_at_most_16_bytes_an_event(tmp_path):
    program = tmp_path / "transformer"
    make_in(tmp_path, program)
    result = Trace.of(run("record", "-o", tmp_path / "a.tt", "--", program, 30))
    assert result.shown >= 30 * 14
    assert (tmp_path / "a.tt").stat().st_size <= 16 * result.shown


def test_a_killed_recorder_leaves_its_frames(job, tmp_path):
    capture = tmp_path / "run.tt"
    with Tracer(job, "-o", capture, command=["record"]):
        job.ask("steps 2")
        wait_until(lambda: run("report", capture).stdout.count(",exec,") == 22)
    played = report(capture)
    assert (played.status, played.shown) == (0, 22)
    assert "is cut short" in played.messages[0]


def test_a_full_disk_ends_the_recording_and_keeps_whole_frames(job, tmp_path):
    capture = tmp_path / "run.tt"
    with Tracer(job, "-o", capture, command=["record"]) as tracer:
        job.ask("steps 1")
        wait_until(lambda: run("report", capture).stdout.count(",exec,") == 11)
        room = capture.stat().st_size + 10
        resource.prlimit(tracer.pid, resource.RLIMIT_FSIZE, (room, room))
        job.ask("steps 1")
        recorded = tracer.wait()
    assert recorded.status == 1 and f"cannot write {capture}" in recorded.messages[-2]
    played = report(capture)
    assert (played.status, played.shown) == (0, 11) and "is cut short" in played.messages[0]


@pytest.fixture
def three_frames(tmp_path):
    frames = [captures.frame_of([op(name, 1)] * 10) for name in "abc"]
    frames[1].events_before, frames[2].events_before = 10, 20
    return captures.write_frames(tmp_path / "a.tt", *frames)


def test_a_cut_anywhere_gives_the_frames_before_it(three_frames):
    whole, frames = three_frames.read_bytes(), captures.read(three_frames)
    for size in [*range(frames[0][1], len(whole), 7), *(end for _, end in frames[:-1])]:
        played = Trace.of(decoded(run("report", "-", input=whole[:size], text=False)))
        assert played.shown == sum(count_events(each) for each, end in frames if end <= size)
        assert played.status == 0 and "standard input is cut short" in played.messages[0]


def decoded(result):
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    return result


def test_a_damaged_frame_is_a_marked_loss(three_frames):
    whole, frames = three_frames.read_bytes(), captures.read(three_frames)
    start, end = frames[1][1], frames[2][1]
    for place in range(start, end, 3):
        three_frames.write_bytes(whole[:place] + bytes([whole[place] ^ 0x48]) + whole[place + 1 :])
        played = report(three_frames)
        assert [row["name"] for row in played.rows] == ["a"] * 10 + [""] + ["c"] * 10
        assert (played.status, played.lost) == (1, 10)
        assert f"is damaged at byte {start}" in played.messages[0]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "is empty"),
        (b'{"kind":"header","time_ns":12345678}\n', "is not a capture"),
        (PREAMBLE[:-4] + struct.pack("<I", 2), "has capture format 2"),
        (PREAMBLE, "is cut short in its first frame"),
        (PREAMBLE + bytes(100), "is damaged in its first frame"),
        (None, "No such file"),
    ],
)
def test_an_unreadable_file_gets_one_line_and_spares_the_output(tmp_path, contents, message):
    if contents is not None:
        (tmp_path / "a.tt").write_bytes(contents)
    (tmp_path / "out").write_text("kept")
    result = run("report", tmp_path / "a.tt", "-o", tmp_path / "out")
    [line] = result.stderr.splitlines()
    assert result.returncode == 1 and message in line
    assert (tmp_path / "out").read_text() == "kept"


def test_a_capture_is_not_overwritten_or_joined(three_frames):
    whole = three_frames.read_bytes()
    assert run("report", three_frames, "-o", three_frames).returncode == 2
    assert three_frames.read_bytes() == whole
    three_frames.write_bytes(whole * 2)
    assert "give joined captures as separate files" in report(three_frames).messages[0]


def test_what_a_later_version_adds_is_skipped(tmp_path):
    message = captures.frame_of([op("known", 1, tensors=[captures.tensor(2)]), op("x", 1, kind=40)])
    known, unknown = message.descriptions[0], b"\xfa\x07\x03new\xf0\x07\x01"
    for part in message, known, known.tensors[0], known.attributes.add(key=b"novel"):
        part.MergeFromString(unknown)
    played = report(captures.write_frames(tmp_path / "a.tt", message), "-v", "all")
    [row] = played.rows
    assert (row["name"], row["tensors"], row["attributes"]) == ("known", "in:f32:2", "")
    assert played.status == 0 and "need a newer tensortrace" in played.messages[0]


def test_nonsense_inside_valid_frames_is_survived(tmp_path):
    generator = random.Random(1)
    original = max((each for each, _ in captures.read(SAMPLE)), key=count_events)
    for output in ["-f", "json"], ["-f", "native"], ["-f", "perfetto"], ["--by", "shape"]:
        frames = [bytearray(original.SerializeToString()) for _ in range(90)]
        for each in frames:
            each[generator.randrange(len(each))] = generator.choice([0, 1, 0x7F, 0x80, 0xFF])
        capture = captures.write_frames(tmp_path / "a.tt", *map(bytes, frames))
        played = report(capture, "-v", "all", "--values", *output, "-o", os.devnull)
        assert played.status == 1 and played.shown > 90


def test_machines_merge_on_the_wall_clock(tmp_path):
    def steps(name, start):
        return [op(name, MS, op("inner", MS // 2), start=start + i * 4 * MS) for i in range(3)]

    late = write(tmp_path / "late.tt", steps("b", 7), host="b", wall=10**18 + 2 * MS, monotonic=7)
    early = write(tmp_path / "early.tt", steps("a", 10**12), host="a", monotonic=10**12)

    events = report(late, early, "-f", "json").events
    outer, inner = events[1::2], events[::2]
    assert [event["name"] for event in outer] == list("ababab")
    assert [event["attributes"]["hostname"] for event in outer] == list("ababab")
    assert [event["time_ns"] for event in outer] == [10**12 + i * 2 * MS for i in range(6)]
    assert len({event["id"] for event in events}) == 12
    assert [event["parent_id"] for event in inner] == [event["id"] for event in outer]
    assert by("host", summary(late, early, "--by", "process")).keys() == {"a", "b"}


def test_pids_duration_and_count_narrow_a_report(tmp_path):
    operations = [op(f"op{i}", MS, pid=100 + i % 2) for i in range(6)]
    capture = write(tmp_path / "a.tt", [*operations, op("", None, kind=LOST, pid=0, count=2)])

    def names(*options):
        return [row["name"] or row["operation"] for row in report(capture, *options).rows]

    assert names("-p", 101) == ["op1", "op3", "op5", "lost"]
    assert names("-d", "2ms") == names("--count", 2) == ["op0", "op1"]


def test_a_span_is_selected_by_its_node(tmp_path):
    capture = write(tmp_path / "a.tt", [op("MUL_MAT", 2, op("gemm", 1), node="ffn_up")])
    rows = report(capture, "-n", "ffn_up", "-n", "gemm").rows
    assert [(row["name"], row["depth"]) for row in rows] == [("gemm", "1"), ("MUL_MAT", "0")]


def test_report_says_when_the_kinds_differ(job, tmp_path):
    capture = record(job, "steps 1", tmp_path / "run.tt", "-v", "1,memory")
    assert report(capture).messages[0].endswith("-v all would show: memory")
    assert "no compile events were recorded" in report(capture, "-v", "compile").messages[0]


def test_report_needs_no_root():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        command = [shutil.copy(TRACER, folder), "report", shutil.copy(SAMPLE, folder)]
        output = subprocess.check_output(command, user=65534, group=65534, extra_groups=[])
    assert output == report(SAMPLE).output


def test_progress_shows_on_a_terminal(tmp_path):
    """The rest of the capture is held back until it does."""
    part = captures.compress(captures.frame_of([op("a", 1)] * 5000))
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    shown = bytearray()

    def has_progress():
        process.stdin.write(part)
        with contextlib.suppress(BlockingIOError):
            shown.extend(os.read(screen, 4096))
        return b"\r\033[Ktensortrace: read " in shown

    command = [TRACER, "report", "-", "-s", "-o", os.devnull]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=terminal) as process:
        process.stdin.write(PREAMBLE + captures.compress(frame(origin={"kinds": 1 << 8})))
        wait_until(has_progress)
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize("options", [["record", "-o", "-"], ["-f", "perfetto"]])
def test_binary_output_refuses_a_terminal(job, options):
    screen, terminal = pty.openpty()
    result = run(
        *options, "-p", job.pid, capture_output=False, stdout=terminal, stderr=subprocess.PIPE
    )
    os.close(screen)
    os.close(terminal)
    assert result.returncode == 2 and "not for a terminal" in result.stderr
