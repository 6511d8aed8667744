"""Uses the Python package. Each line of input names a function to call."""

import array
import asyncio
import ctypes
import sys

import tensortrace
from tensortrace import dump, span


class Unprintable:
    def __str__(self):
        raise RuntimeError


def spans():
    with span("step", batch=32, rate=0.5, mode="train", big=1 << 70, odd=Unprintable()):
        try:
            with span("inner\udc80"):
                raise KeyError
        except KeyError:
            dump("after", b"\1\2")


def tasks():
    async def task(name, seconds):
        with span(name):
            await asyncio.sleep(seconds)

    async def both():
        await asyncio.gather(task("short", 0), task("long", 0.02))

    asyncio.run(both())
    with span("afterwards"):
        pass


class Exporter:
    """Hides an array's buffer, and counts how often it is exported."""

    calls = 0

    def __init__(self, wrapped):
        self.wrapped = wrapped

    def __dlpack_device__(self):
        return self.wrapped.__dlpack_device__()

    def __dlpack__(self):
        Exporter.calls += 1
        return self.wrapped.__dlpack__()


def show(arrays):
    for each in arrays:
        plain = each.wrapped if isinstance(each, Exporter) else each
        before = sys.getrefcount(plain)
        dump("array", each)
        assert sys.getrefcount(plain) == before
        print(plain.tolist())


def buffers():
    import numpy as np

    grid = np.arange(24).reshape(2, 3, 4)
    records = np.array([(1, 10), (2, 20)], dtype="u1,i4")
    show([array.array("h", [-1, 2]), memoryview(b"ab"), np.float32(1.5), np.zeros((0, 3))])
    show([grid.astype(code) for code in "?bBhHiIlLefd"])
    show([grid.T, grid[::-1, 1, ::2], np.broadcast_to(grid[0, 0], (2, 4)), records["f1"]])
    show([Exporter(grid[:, 1:].T)])


def tensors():
    import torch

    grid = torch.arange(6.0).reshape(2, 3)
    types = [torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2, torch.bool, torch.int64]
    show([grid.to(dtype) for dtype in types])
    show([grid.T[1:], grid.clone().requires_grad_() * 2, grid.sum()])


class OnDevice:
    """A real capsule whose DLTensor is relabelled as CUDA's memory."""

    def __dlpack_device__(self):
        return 2, 1

    def __dlpack__(self, stream):
        import numpy as np

        print(stream)
        capsule, pointer_of = np.ones(2).__dlpack__(), ctypes.pythonapi.PyCapsule_GetPointer
        pointer_of.restype = ctypes.POINTER(ctypes.c_int32)
        words = pointer_of(ctypes.py_object(capsule), b"dltensor")
        words[2], words[3] = self.__dlpack_device__()
        return capsule


def awkward():
    import numpy as np
    import torch

    dump("device", OnDevice())
    dump("big_endian", np.ones(2, dtype=">f4"))
    dump("rank_20", np.ones([1] * 20))
    dump("list", [1, 2])
    dump("sparse", torch.eye(2).to_sparse())


def exports():
    import numpy as np

    Exporter.calls = 0
    dump("array", Exporter(np.ones(1)))
    print(Exporter.calls)


def pipeline():
    import halide as hl

    tensortrace.load_bridge("halide")
    x, square = hl.Var("x"), hl.Func("square")
    square[x] = x * x
    with span("realize"):
        square.trace_stores().realize([3])


print("ready", flush=True)
for line in sys.stdin:
    globals()[line.strip()]()
    print("done", flush=True)
