"""Usage: stacks_job.py MARKS_LIBRARY. A request is a function of that library and a case below. The
answer has the stack that `traceback` gives at each call, by the call's number."""

import asyncio
import ctypes
import gc
import itertools
import json
import sys
import threading
import traceback

from module import Module

numbers, expected, call = itertools.count(1), {}, None
lock = threading.Lock()


def here():
    """A new number, for a call on the caller's line."""
    with lock:
        number = next(numbers)
    frames = traceback.walk_stack(sys._getframe(1))
    expected[number] = [
        {"file": frame.f_code.co_filename, "line": line, "function": frame.f_code.co_name}
        for frame, line in frames
    ]
    return number


def descend(depth):
    if depth:
        return descend(depth - 1)
    return call(here())


def depths():
    for depth in 0, 1, 30, 110, 450:
        descend(depth)


def threads():
    def work(index):
        for depth in range(50):
            descend(index + depth % 5)

    workers = [threading.Thread(target=work, args=(index,)) for index in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def generators():
    def inner():
        yield call(here())
        yield descend(2)

    def outer():
        yield from inner()
        yield [call(here()) for _ in range(2)]

    list(outer())
    sum(1 for _ in range(2) if call(here()))


def coroutines():
    async def inner():
        call(here())
        await asyncio.sleep(0)
        descend(1)

    async def outer():
        await asyncio.gather(inner(), inner())
        await inner()

    asyncio.run(outer())


class Thing:
    def __init__(self):
        call(here())

    @property
    def value(self):
        return call(here())

    def __getitem__(self, _):
        return call(here())


def specialised():
    """Often enough for the interpreter to inline each of these calls."""
    for _ in range(100):
        thing = Thing()
        _ = thing.value, thing[0], sorted([0], key=lambda _: call(here()))
        try:
            raise KeyError
        except KeyError:
            call(here())


def run_source(source, file):
    exec(compile(source, file, "exec"), {"call": call, "here": here})


def freed():
    """Each function is freed before the next is made, usually at the same address."""
    for index in range(300):
        lines = "\n" * (index % 7)
        run_source(f"{lines}def f{index}():\n call(here())\nf{index}()", f"<made {index}>")
        gc.collect(0)


def long_jumps():
    """Line tables store steps of over 127 lines, and of over 255 bytes, in parts."""
    filler = "x = [" + ", ".join(f"len('{index}')" for index in range(400)) + "]\n"
    body = "".join(f" {filler} call(here())" + "\n" * gap for gap in (1, 130, 700, 5000, 1))
    run_source(f"for _ in range(2):\n{body}call(here())", "jumps.py")


def paths():
    for folder in "caf\xe9", "\u6a21\u578b", "\U0001f525 a,b", 'quote"\x1b[2J\n', "x" * 3000:
        run_source(
            "def gr\xf6\xdfe_\u03b1():\n call(here())\ngr\xf6\xdfe_\u03b1()", f"/{folder}/a.py"
        )


def library():
    """The innermost frame is the standard library's."""
    import heapq

    list(heapq.merge([here()], [here()], key=call))


def mark():
    call(here())


# A dict of over 255 items has wider indices. The last module calls one that is not its child.
blocks = {str(index): None for index in range(300)}
blocks.update({"0": Module(mark), "299": Module(mark, **{"\u03b1": Module(mark)})})
modules = Module(mark, first=Module(mark), blocks=Module(int, **blocks), last=Module(Module(mark)))

marks = ctypes.CDLL(sys.argv[1])
print("ready", flush=True)
for request in sys.stdin:
    function, case = request.split()
    call = getattr(marks, function)
    expected.clear()
    globals()[case]()
    print(json.dumps(expected), "done", sep="\n", flush=True)
