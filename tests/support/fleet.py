"""Writes the captures of a made-up job: each step, every rank works and then joins an all_reduce.
Frames are put together from serialized parts, since there may be millions of events."""

import random

from captures import MS, PREAMBLE, SAMPLED_KINDS, add_context, compress, frame, op, sample

COLLECTIVE = 1 << 42
HOUR = 3600 * 10**9
STEPS_IN_A_FRAME = 200
WORK, JITTER, TRANSFER = 20 * MS, MS, MS
LINES = "net.py:7", "data.py:88", "train.py:31"


def collective(name, duration, rank, size, overlapped=0, **more):
    """For captures.write(). Its pid is 100 + rank."""
    known = {"group": "0", "group_size": size, "group_rank": rank, "rank": rank}
    event = op(name, duration, pid=100 + rank, overlapped=overlapped, **(known | more))
    event[0]["components"] = COLLECTIVE
    return event


def serialized(event):
    return frame(descriptions=[event[0]]).descriptions[0].SerializeToString()


class Fleet:
    def __init__(self, size, steps, slow=None, per_host=8):
        """`slow` gives some ranks' extra time in Python, for each step."""
        self.size, self.slow, self.per_host = size, slow or {}, per_host
        self.steps = steps
        self.period = WORK + JITTER + TRANSFER + max(self.slow.values(), default=0)
        numbered = ({"attributes": op("", 0, seq=seq)[0]["attributes"]} for seq in range(steps + 1))
        self.numbers = [serialized([each]) for each in numbered]
        self.tag = frame(descriptions=[{}]).SerializeToString()[:-1]

    def write(self, folder):
        return [self.write_rank(folder / f"{rank}.tt", rank) for rank in range(self.size)]

    def write_rank(self, path, rank):
        """Each host's clocks are hours apart from the others'."""
        host = rank // self.per_host
        wall = 10**18 + random.Random(host).randrange(5 * HOUR)
        origin = {"host": f"node{host}".encode(), "wall_ns": wall, "kinds": SAMPLED_KINDS}
        frames = [
            self.frame_of(rank, range(first, min(first + STEPS_IN_A_FRAME, self.steps)))
            for first in range(0, self.steps, STEPS_IN_A_FRAME)
        ]
        path.write_bytes(PREAMBLE + compress(frame(origin=origin), *frames, frame(last=True)))
        return path

    def frame_of(self, rank, steps):
        """A step has three samples, of work, Python and waiting, and a collective over the last."""
        jitter = random.Random(f"{rank} {steps}")
        rows, durations, starts = [], [], [steps.start * self.period]
        for index in range(len(steps)):
            work, extra = WORK + jitter.randrange(JITTER), self.slow.get(rank, 0)
            wait = self.period - work - extra
            rows += 0, 2, 4, 2 * (3 + index)
            durations += work, extra, wait, wait
            starts += 0, 0, -wait, 0
        zeros = [0] * (len(rows) - 1)
        message = frame(
            description=rows,
            duration_ns=durations,
            start_ns=starts[:-1],
            enclosing=[0, *zeros],
            id=[1 + 4 * steps.start] + [1] * len(zeros),
            pid=[100 + rank, *zeros],
            tid=[100 + rank, *zeros],
            context=[1, 1, 1, 0] + [-2, 1, 1, 0] * (len(steps) - 1),
        )
        for line in LINES:
            add_context(message, (), {"line": line})
        samples = sample("mm"), sample("[python]"), sample("[blocked]", wait="peer")
        own = serialized([{"attributes": op("", 0, rank=rank)[0]["attributes"]}])
        reduction = serialized(collective("gloo:all_reduce", 0, rank, self.size))
        described = [serialized(each) + own for each in samples]
        described += [reduction + self.numbers[step + 1] for step in steps]
        return message.SerializeToString() + b"".join(map(self.as_field, described))

    def as_field(self, description):
        """Its length takes two bytes."""
        size = len(description)
        return self.tag + bytes([size & 127 | 128, size >> 7]) + description
