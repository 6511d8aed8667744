"""A job that imports PyTorch only when asked. Each line of input is evaluated, as in job.py."""

import ctypes
import importlib
import json
import os
import sys
import time
import warnings

RELU = "_ZN2at4_ops4relu4callERKNS_6TensorE"

warnings.simplefilter("ignore")


def torch():
    return importlib.import_module("torch")


def sample():
    """The pid, whether it has a breakpoint in relu, and the seconds that 50 of those take."""
    relu, x = torch().relu, torch().ones(3)
    start = time.perf_counter()
    for _ in range(50):
        relu(x)
    seconds = time.perf_counter() - start
    function = getattr(ctypes.CDLL(torch()._C.__file__), RELU)
    code = ctypes.string_at(ctypes.cast(function, ctypes.c_void_p), 5)
    return os.getpid(), b"\xcc" in code, seconds


class Samples:
    def __init__(self, count):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, _index):
        return sample()


def loader(workers):
    """Each pass over it takes one sample in each worker. The first pass forks them."""
    options = {"persistent_workers": True, "multiprocessing_context": "fork"}
    return torch().utils.data.DataLoader(Samples(workers), None, num_workers=workers, **options)


print("ready", flush=True)
for line in sys.stdin:
    print(json.dumps(eval(line), default=lambda _: None), "done", sep="\n", flush=True)
