"""Work in which other runtimes' events lie among PyTorch's."""

import threading

import cases
import tensortrace
import torch
from torch.nn import functional


def layered_work():
    """Operations that call oneDNN and BLAS, inside spans of Python's, for several batches."""
    images, weight, square = cases.t(2, 8, 16, 16), cases.t(8, 8, 3, 3), cases.t(32, 32)

    def work():
        for _ in range(100):
            with tensortrace.span("layers"):
                torch.conv2d(images, weight).relu_()
                functional.linear(square, square)
            torch.mm(square, square)

    return work


def blocked_operation():
    """Starts one that multiplies and then waits. Gives the function that lets it end."""
    library, gate = torch.library.Library("example", "FRAGMENT"), threading.Event()
    library.define("blocked(Tensor x) -> Tensor")
    library.impl("blocked", lambda x: (torch.mm(x, x), gate.wait())[0], "CPU")
    thread = threading.Thread(target=torch.ops.example.blocked, args=[cases.t(32, 32)])
    thread.start()
    return lambda: (gate.set(), thread.join(), library)
