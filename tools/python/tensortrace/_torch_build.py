"""Compiles the PyTorch bridge. PyTorch's C++ ABI changes with each release, so that cannot be done
before the job's own PyTorch is known."""

import hashlib
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

SOURCES = Path(__file__).with_name("torch_bridge")


def _command() -> list[str]:
    import torch

    home = Path(torch.__file__).parent
    return [
        *shlex.split(os.environ.get("CXX", "c++")),
        *("-std=c++20", "-O2", "-DNDEBUG", "-fPIC", "-shared", "-fvisibility=hidden"),
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        f"-DBUILT_FOR={torch.__version__}-{torch.version.git_version}",  # for the cache's key
        f"-isystem{home / 'include'}",
        "bridge.cpp",
        *(f"-L{home / 'lib'}", "-ltorch_cpu", "-lc10", "-pthread", "-Wl,-z,nodelete"),
    ]


def _compile(command: list[str], library: Path) -> None:
    """Several ranks may do this at once, so the library appears by a rename."""
    library.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        draft = Path(folder) / library.name
        subprocess.run([*command, "-o", draft.resolve()], check=True, cwd=SOURCES)
        draft.replace(library)


def built_bridge() -> Path:
    command = _command()
    key = hashlib.sha256(repr(command).encode())
    for name in ("bridge.cpp", "tensortrace.h"):
        key.update((SOURCES / name).read_bytes())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    library = cache / "tensortrace" / f"torch-bridge-{key.hexdigest()[:16]}.so"
    try:
        if not library.exists():
            _compile(command, library)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = error if isinstance(error, OSError) else f"{command[0]} failed"
        raise ImportError(
            f"cannot build the PyTorch bridge ({cause}); "
            "it needs a C++20 compiler as CXX, and a writable XDG_CACHE_HOME"
        ) from None
    return library
