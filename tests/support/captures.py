"""Reads and writes captures from docs/reference/capture.proto, without the tracer's code."""

import functools
import importlib
import json
import struct
import subprocess
import sys
import tempfile
from collections import defaultdict

import installs
from harness import ROOT, run, trace

PREAMBLE = b"T*M\x18\x10\0\0\0tensortrace\0" + struct.pack("<I", 1)
EXEC, USAGE, STEP, SAMPLE, GAP, LOST = 8, 54, 55, 56, 62, 63
FAILED, UNFINISHED = 1, 2
KINDS = 1 << EXEC | 1 << 40  # the second is one that a later version might add
SAMPLED_KINDS = KINDS | 1 << USAGE | 1 << STEP | 1 << SAMPLE
MATMUL = 1 << 14
US, MS = 10**3, 10**6


@functools.cache
def libraries():
    installs.apt("protobuf-compiler", "python3-protobuf", "python3-zstandard")
    with tempfile.TemporaryDirectory() as folder:
        command = ["protoc", f"-I{ROOT}/docs/reference", f"--python_out={folder}", "capture.proto"]
        subprocess.run(command, check=True)
        sys.path.append(folder)
        importlib.invalidate_caches()
        return importlib.import_module("capture_pb2").Frame, importlib.import_module("zstandard")


def frame(**fields):
    return libraries()[0](**fields)


def compress(*frames):
    """A frame is a message, or bytes that stand for one."""
    compressor = libraries()[1].ZstdCompressor(write_checksum=True)
    contents = [each if isinstance(each, bytes) else each.SerializeToString() for each in frames]
    return b"".join(map(compressor.compress, contents))


def read(path):
    """Each frame, with the offset of its end."""
    whole, frames = path.read_bytes(), []
    assert whole.startswith(PREAMBLE)
    rest = whole[len(PREAMBLE) :]
    while rest:
        decompressor = libraries()[1].ZstdDecompressor().decompressobj()
        contents, rest = decompressor.decompress(rest), decompressor.unused_data
        frames.append((libraries()[0].FromString(contents), len(whole) - len(rest)))
    return frames


def count_events(frame):
    return sum(1 - row % 2 for row in frame.description)


def packed(numbers):
    return frame(id=numbers).SerializeToString()[2:]


def tensor(*shape, dtype="f32", strides=None):
    fields = {"dtype": dtype.encode(), "shape": packed(shape)}
    return {**fields, "strides": packed(strides)} if strides else fields


def op(name, duration, *inside, start=None, pid=100, tensors=(), kind=EXEC, **attributes):
    """Without a start, it follows the operation before it, or begins with its parent. Without a
    duration, it is a moment."""
    description = {"kind": kind, "components": MATMUL, "runtime": b"rt", "name": name.encode()}
    description |= {"engine": b"cpu", "timed": duration is not None, "tensors": tensors}
    types = {str: "text", int: "integer", float: "real"}
    description["attributes"] = [
        {"key": key.encode(), types[type(value)]: value.encode() if type(value) is str else value}
        for key, value in attributes.items()
    ]
    return description, start, duration or 0, pid, inside


def sample(name, duration=10 * MS, **attributes):
    """Of an operation, or of a state in brackets."""
    state = name[1:-1] if name.startswith("[") else "operation"
    return op(name, duration, kind=SAMPLE, state=state, **attributes)


def within(operation, stack=(), **texts):
    """Gives it, and the operations inside, a context. A frame is (file, function, line)."""
    operation[0]["context"] = stack, texts
    for inner in operation[4]:
        within(inner, stack, **texts)
    return operation


def add_context(message, stack, texts):
    """Gives its number."""

    def number(text):
        message.texts.append(text.encode())
        return len(message.texts)

    frames = [(number(file), number(function), line) for file, function, line in stack]
    numbers = {key: number(text) for key, text in texts.items()}
    message.contexts.add(stack=[part for frame in frames for part in frame], **numbers)
    return len(message.contexts)


def with_status(status, operation):
    operation[0]["status"] = status
    return operation


def frame_of(operations, clock=0):
    message, spans, previous = frame(), [], defaultdict(int)

    def add_row(description, is_open, parent, duration, **row):
        description = dict(description)
        context = description.pop("context", None)
        row["context"] = add_context(message, *context) if context else 0
        message.description.append(2 * len(message.descriptions) + is_open)
        message.descriptions.add(**description)
        message.enclosing.append(len(spans) - spans.index(parent) if parent else 0)
        message.duration_ns.append(duration)
        for column, number in row.items():
            getattr(message, column).append(number - previous[column])
        previous.update(row, start_ns=row["start_ns"] + duration)

    def add(operations, clock, parent):
        for description, start, duration, pid, inside in operations:
            clock = clock if start is None else start
            row = {"start_ns": clock, "id": len(message.id) + 1, "pid": pid, "tid": pid}
            if inside:
                add_row(description, True, parent, 0, **row)
                spans.append(row["id"])
                add(inside, clock, row["id"])
            add_row(description, False, parent, duration, **row)
            clock += duration

    add(operations, clock, None)
    if not message.contexts:
        message.ClearField("context")
    return message


def write_frames(path, *frames, host="here", wall=10**18, monotonic=0, kinds=KINDS):
    origin = {"host": host.encode(), "wall_ns": wall, "monotonic_ns": monotonic, "kinds": kinds}
    path.write_bytes(PREAMBLE + compress(frame(origin=origin), *frames, frame(last=True)))
    return path


def write(path, operations, **origin):
    return write_frames(path, frame_of(operations, origin.get("monotonic", 0)), **origin)


def record(target, request, path, *options):
    trace(target, request, "-o", path, *options, command=["record"])
    return path


def renumbered(events):
    """Each tracer numbers events in its own way."""
    numbers = {}
    for event in events:
        for key in sorted(event.keys() & {"id", "parent_id"}):
            event[key] = numbers.setdefault(event[key], len(numbers))
    return events


def summary(*arguments):
    result = run("report", "-s", "-f", "json", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def by(key, table):
    return {row[key]: row for row in table["rows"]}
