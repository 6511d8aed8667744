"""Serves requests for the graph API, the ukernel API and int8 kernels of PyTorch's oneDNN."""

import ctypes
import subprocess
import sys
import warnings
from pathlib import Path

import torch
from torch import nn
from torch.jit._freeze import freeze
from torch.jit._trace import trace

F32 = 3
LIBRARY = Path(torch.__file__).parent / "lib/libtorch_cpu.so"


def local_functions(pattern):
    """PyTorch exports none of them, and uses most only on processors with AMX."""
    maps = Path("/proc/self/maps").read_text().splitlines()
    base = next(int(line.split("-")[0], 16) for line in maps if line.endswith(LIBRARY.name))
    listing = f"nm -p '{LIBRARY}' | grep -E ' dnnl_({pattern})_[a-zA-Z_]*$'"
    lines = subprocess.check_output(listing, shell=True, text=True).splitlines()
    addresses = {line.split()[2]: base + int(line.split()[0], 16) for line in lines}

    def call(name, *arguments):
        function = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_int64] * len(arguments))
        assert function(addresses[f"dnnl_{name}"])(*arguments) == 0, name

    return call


def ukernels():
    call = local_functions("brgemm|transform|ukernel")
    memory = [torch.zeros(1 << 14) for _ in range(5)]
    a, b, c, offsets, scratch = (each.data_ptr() for each in memory)
    made = ctypes.c_int64()
    for m, n, k, batch, lda, adds in (8, 32, 16, 1, 16, 0), (5, 48, 7, 3, 20, 1):
        call("brgemm_create", ctypes.addressof(made), m, n, k, batch, lda, n, 64, F32, F32, F32)
        call("brgemm_set_add_C", made.value, adds)
        call("brgemm_finalize", made.value)
        call("brgemm_generate", made.value)
        call("brgemm_execute", made.value, a, b, offsets, c, scratch)
    for packing, in_ld in (1, 40), (2, 16):
        call("transform_create", ctypes.addressof(made), 16, 32, packing, in_ld, 32, F32, F32)
        call("transform_generate", made.value)
        call("transform_execute", made.value, a, b)


def fused():
    torch.jit.enable_onednn_fusion(True)
    image = torch.ones(1, 3, 16, 16)
    with torch.no_grad():
        layers = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU()).eval()
        model = freeze(trace(layers, image))
        for _ in range(4):
            model(image)


def quantized():
    torch.backends.quantized.engine = "onednn"
    for layer, shape in (
        (torch.ao.nn.quantized.Conv2d(8, 8, 3), (1, 8, 6, 6)),
        (torch.ao.nn.quantized.Linear(16, 8), (4, 16)),
    ):
        layer.scale, layer.zero_point = 0.5, 2
        layer(torch.quantize_per_tensor(torch.ones(shape), 0.25, 3, torch.quint8))


warnings.simplefilter("ignore")
print("ready", flush=True)
for request in sys.stdin:
    globals()[request.strip()]()
    print("done", flush=True)
