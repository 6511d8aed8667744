"""The bridges are plain shared libraries, built like extension modules but loaded by path."""

import os
from pathlib import Path

from setuptools import Extension, setup

HEADERS = "linked/headers"
NEVER_UNLOADED = "-Wl,-z,nodelete"


def library(name: str, *sources: str) -> Extension:
    return Extension(
        f"tensortrace.{name}",
        list(sources),
        include_dirs=[HEADERS],
        depends=[f"{HEADERS}/tensortrace.h"],
        libraries=["dl"],
        extra_link_args=[NEVER_UNLOADED],
    )


def cupti_bridges() -> list[Extension]:
    """One where there is a CUDA toolkit, else none."""
    home = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    roots = [home, home / "extras/CUPTI"]
    found = [path for root in roots for path in root.glob("lib*/libcupti.so")]
    if not found:
        return []
    bridge = library("_cupti_bridge", "linked/cupti/bridge.c")
    bridge.include_dirs += [str(root / "include") for root in roots]
    bridge.extra_link_args += ["-pthread", f"-Wl,-rpath,{found[0].parent}", str(found[0])]
    return [bridge]


setup(
    ext_modules=[
        library("_probes", "tensortrace/_probes.c", "tensortrace/arrays.c"),
        library("_halide_bridge", "linked/halide/bridge.c"),
        *cupti_bridges(),
    ]
)
