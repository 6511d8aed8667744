"""conda-forge's llama.cpp, which brings MKL, and the Python packages that feed it."""

import installs


def environment():
    return installs.conda("llama", "llama.cpp=9222=cpu*", "mkl=2026.1.0")


def python():
    """An interpreter with NumPy, SciPy and gguf."""
    return installs.venv("numpy", "numpy==2.4.6", "scipy==1.17.1", "gguf==0.17.1") / "bin/python"
