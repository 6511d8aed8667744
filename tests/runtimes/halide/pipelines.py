"""The pipelines of test_halide.py, for Halide 14 and 21 alike.

pipelines.py compile FOLDER   writes each as an object file; plain.o has Halide's runtime
pipelines.py serve [BRIDGE]   runs them through the JIT, as a test's target
"""

import ctypes
import sys

import halide as hl

x, y = hl.Var("x"), hl.Var("y")
TRACING = "host-trace_loads-trace_stores-trace_realizations"


def mixed():
    """Tuples, vectors, a reduction and tags."""
    pair, total, out = hl.Func("pair"), hl.Func("total"), hl.Func("mixed")
    r = hl.RDom([(0, 3)], "r")
    pair[x, y] = (hl.cast(hl.Float(32), x - 2) / 3, hl.cast(hl.Int(16), y - x))
    total[x, y] = hl.cast(hl.Float(64), 0)
    total[x, y] += hl.cast(hl.Float(64), pair[x + r.x, y][0]) * pair[x, y][1]
    out[x, y] = hl.cast(hl.Float(32), total[x, y])
    pair.compute_at(out, y).vectorize(x, 4).add_trace_tag("first").add_trace_tag('a "second", é')
    total.compute_at(out, y).add_trace_tag("long " * 150)
    return out.vectorize(x, 8)


def types():
    """Every element type, with values that try Halide's own printing of numbers."""
    out = hl.Func("types")
    bits = (hl.cast(hl.UInt(64), x + 8 * y) * 0x01F35A77 * 0x7F4A7C15 * 0x3779B9) ^ hl.cast(
        hl.UInt(64), x
    )
    kinds = [make(width) for make in (hl.Int, hl.UInt) for width in (8, 16, 32, 64)]
    kinds += [hl.Float(16), hl.Float(32), hl.Float(64)]
    values = [hl.reinterpret(kind, hl.cast(hl.UInt(kind.bits()), bits)) for kind in kinds]
    values += [x % 2 == 0, hl.reinterpret(hl.Handle(), bits)]
    edges = [0x80000000, 0x7F800000, 0xFF800000, 0x7FC00000, 0xFFC00001, 1, 0x3C000000, 0x3F7FFFFF]
    edge = hl.mux(x % 8, [hl.cast(hl.UInt(32), hl.Expr(e - (e >> 31 << 32))) for e in edges])
    values += [hl.reinterpret(hl.Float(32), edge)]
    values += [hl.cast(hl.Float(64), values[-1]), hl.cast(hl.Float(64), 99999996 + x) / 10]
    every = hl.Func("every")
    every[x, y] = tuple(values)
    every.compute_root()
    out[x, y] = hl.cast(hl.Float(32), every[x, y][0])
    return out


def lanes():
    """A Func that is computed inside a vectorised loop, which makes even `produce` a vector."""
    inner, out = hl.Func("inner"), hl.Func("lanes")
    inner[x, y] = hl.cast(hl.UInt(8), x + y)
    out[x, y] = hl.cast(hl.Float(32), inner[x, y])
    narrow = hl.Var("narrow")
    out.split(x, x, narrow, 4).vectorize(narrow)
    inner.compute_at(out, narrow)
    return out


def failing():
    out = hl.Func("failing")
    out[x, y] = hl.cast(hl.Float(32), hl.require(x < 2, x))
    return out


def wordy():
    """A tag beyond every limit."""
    out = hl.Func("wordy")
    out[x, y] = hl.cast(hl.Float(32), x)
    return out.add_trace_tag("w" * 5000)


def threads():
    """A parallel loop, with a realization in each task."""
    row, out = hl.Func("row"), hl.Func("threads")
    row[x, y] = hl.cast(hl.Float(32), x * y)
    out[x, y] = row[x, y] + row[x + 1, y]
    row.compute_at(out, y)
    return out.parallel(y)


def forked():
    """An asynchronous producer with a parallel loop, whose tasks bypass halide_do_task."""
    early, out = hl.Func("early"), hl.Func("forked")
    early[x, y] = hl.cast(hl.Float(32), x + y)
    out[x, y] = early[x, y] * 2
    early.compute_root().parallel(y).async_()
    return out.parallel(y)


def plain():
    """No tracing. Its arguments spill from both kinds of register."""
    image = hl.ImageParam(hl.UInt(8), 3, "image")
    gains = [hl.Param(hl.Float(32), f"gain{i}") for i in range(9)]
    shifts = [hl.Param(hl.Int(32), f"shift{i}") for i in range(6)]
    grey, out = hl.Func("grey"), hl.Func("plain")
    grey[x, y] = hl.cast(hl.Float(32), image[x, y, 0]) + image[x, y, 2]
    out[x, y] = grey[x, y] * sum(gains[1:], gains[0]) + sum(shifts[1:], shifts[0])
    grey.compute_root().parallel(y)
    return out, [gains[0], image, *shifts, *gains[1:]]


TRACED = {
    function.__name__: function
    for function in (mixed, types, lanes, failing, wordy, threads, forked)
}


def compile_all(folder):
    for name, define in TRACED.items():
        target = hl.Target(TRACING + "-no_runtime")
        define().compile_to_object(f"{folder}/{name}.o", [], name, target)
    out, arguments = plain()
    out.compile_to_object(f"{folder}/plain.o", arguments, "plain", hl.Target("host"))


def serve(bridge=None):
    if bridge:
        assert ctypes.CDLL(bridge).tensortrace_halide_install() == 0
    pipelines = {name: define() for name, define in TRACED.items()}
    print("ready", flush=True)
    for line in sys.stdin:
        name, rows = line.split()
        try:
            pipelines[name].realize([8, int(rows)], hl.Target(TRACING))
        except getattr(hl, "HalideError", RuntimeError):
            assert name == "failing"
        print("done", flush=True)


if __name__ == "__main__":
    {"compile": compile_all, "serve": serve}[sys.argv[1]](*sys.argv[2:])
