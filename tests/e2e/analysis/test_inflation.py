"""A capture that inflates enormously is refused."""

import captures
import pytest
from captures import frame_of, op, write_frames
from harness import Trace, run

MIB = 1 << 20
REFUSAL = "inflates beyond the limits of a capture"


def repeated(operation, count):
    """A frame whose rows all share one description."""
    frame = frame_of([operation])
    for column in "description", "enclosing", "duration_ns", "start_ns", "id", "pid", "tid":
        getattr(frame, column).extend([0] * (count - 1))
    return frame


def padded(size):
    """One small event, and a field that a later version might add."""
    length = bytes(size >> shift & 0x7F | 0x80 for shift in range(0, 35, 7)) + b"\0"
    return frame_of([op("small", 1)]).SerializeToString() + b"\xfa\x07" + length + bytes(size)


BOMBS = {
    "too large a frame": lambda: bytes(257 * MIB),
    "a large frame of nothing": lambda: padded(100 * MIB),
    "a large frame of many events": lambda: repeated(op("many", 1), MIB),
    "many rows of a large event": lambda: repeated(op("x" * 500_000, 1), 50_000),
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_a_bomb_is_refused_and_the_rest_is_read(tmp_path, bomb):
    frames = frame_of([op("before", 1)]), BOMBS[bomb](), frame_of([op("after", 1)])
    capture = write_frames(tmp_path / "bomb.tt", *frames)
    assert capture.stat().st_size < 20_000
    result = Trace.of(run("report", capture))
    assert [row["name"] for row in result.rows] == ["before", "after"]
    assert result.status == 1 and REFUSAL in result.messages[0]


def test_a_file_of_many_bombs_is_given_up(tmp_path):
    capture = write_frames(tmp_path / "bombs.tt")
    first = capture.read_bytes()[: captures.read(capture)[0][1]]
    bombs = 20 * captures.compress(padded(200 * MIB))
    capture.write_bytes(first + bombs + captures.compress(frame_of([op("after", 1)])))
    result = Trace.of(run("report", capture))
    assert (result.status, result.shown) == (1, 0) and REFUSAL in result.messages[0]
