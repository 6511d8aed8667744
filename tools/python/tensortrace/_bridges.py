"""Loads the libraries that turn a runtime's own hooks into probes."""

import ctypes
import importlib
import importlib.util
import os
from typing import Literal

from ._torch_build import built_bridge

INJECTION = "CUDA_INJECTION64_PATH"


def _path_of(bridge: str) -> str:
    spec = importlib.util.find_spec(f"{__package__}._{bridge}_bridge")
    if not spec or not spec.origin:
        raise ImportError(
            f"tensortrace was built without its {bridge} bridge; "
            "install it again with CUDA_HOME set to a CUDA toolkit"
        )
    return spec.origin


def _load_halide() -> None:
    importlib.import_module("halide")
    if ctypes.CDLL(_path_of("halide")).tensortrace_halide_install() != 0:
        raise ImportError("this Halide hides its handlers; use one that is built on libHalide.so")


def _load_cupti() -> None:
    path = _path_of("cupti")
    if os.environ.setdefault(INJECTION, path) != path:
        raise ImportError(f"CUPTI serves one tool, and {INJECTION} names another; unset it")


def _load_torch() -> None:
    ctypes.CDLL(str(built_bridge()))


def load_bridge(name: Literal["halide", "cupti", "torch"]) -> None:
    """Loads a bridge, which is dormant until a tracer attaches. Loading it again does nothing.

    Load "halide" before the first pipeline runs, and "cupti" before the first use of CUDA.
    "torch" is compiled the first time that it is loaded with each build of PyTorch.
    """
    loaders = {"halide": _load_halide, "cupti": _load_cupti, "torch": _load_torch}
    if name not in loaders:
        raise ValueError(f"there is no bridge named {name!r}; choose from {', '.join(loaders)}")
    loaders[name]()
