"""Work that goes on while the bridge is loaded."""

import os
import sys
import threading
import time

import tensortrace
import torch


def work_across_load(has_breakpoint):
    """Operations right before and after the load, and for as long as the adapter is in place."""
    torch.ones(2, 3).t().relu()
    tensortrace.load_bridge("torch")
    for size in range(1, 10000):
        torch.ones(size, 3).t().relu()
        if size > 200 and not has_breakpoint("mm"):
            return
        time.sleep(0.001 if size > 200 else 0)


def load_inside_operation(has_breakpoint):
    def load():
        tensortrace.load_bridge("torch")
        while has_breakpoint("mm"):
            time.sleep(0.01)
        time.sleep(0.2)  # for the rest of the probes

    library = torch.library.Library("example", "FRAGMENT")
    library.define("load() -> ()")
    library.impl("load", load, "CompositeExplicitAutograd")
    torch.ops.example.load()


def become(script):
    os.execv(sys.executable, [sys.executable, "-c", script])


class Busy:
    """A profiled thread that makes tensors of size 1, 2, 3 and so on."""

    def __init__(self, profile):
        self.running = True
        self.thread = threading.Thread(target=lambda: setattr(self, "profiled", profile(self.work)))
        self.thread.start()

    def work(self):
        size = 0
        while self.running:
            torch.ones(size := size + 1)
            if size % 10 == 0:
                time.sleep(0.002)

    def stop(self):
        self.running = False
        self.thread.join()
        return self.thread.native_id, self.profiled
