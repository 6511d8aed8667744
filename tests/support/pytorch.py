"""The tested builds of PyTorch, and a job on each that serves requests."""

import subprocess

import installs
from harness import ROOT, Target

JOBS = ROOT / "tests/runtimes/torch_jobs"
TRANSFORMERS = "transformers==5.27.1"


def pypi():
    folder = installs.venv("torch-pypi", "--no-compile", "torch==2.16.0", TRANSFORMERS, "numpy")
    return folder / "bin/python", {}


def pypi_2_4():
    """Has libstdc++'s old strings, as all of PyPI's wheels before 2.7. Of its dependencies, only
    those that `import torch` loads are installed."""
    cuda = ["cublas-cu12==12.1.3.1", "cuda-cupti-cu12==12.1.105", "cuda-runtime-cu12==12.1.105"]
    cuda += ["cudnn-cu12==9.1.0.70", "cufft-cu12==11.0.2.54", "curand-cu12==10.3.2.106"]
    cuda += ["cusparse-cu12==12.1.0.106", "nccl-cu12==2.20.5", "nvjitlink-cu12==12.1.105"]
    cuda += ["nvtx-cu12==12.1.105"]
    packages = ["torch==2.4.1", "typing-extensions", "sympy", "mpmath<1.4", "numpy<2"]
    packages += [f"nvidia-{library}" for library in cuda]
    return installs.venv(
        "torch-pypi-2.4", "--no-compile", "--no-deps", *packages
    ) / "bin/python", {}


def conda():
    python = installs.conda("torch-conda", "pytorch-cpu=2.14.1", "numpy") / "bin/python"

    def install(folder):
        pip = [python, "-m", "pip", "install", "-q", "--no-compile"]
        subprocess.run([*pip, "--target", folder, TRANSFORMERS], check=True)

    return python, {"PYTHONPATH": str(installs.cached("torch-conda-extras", TRANSFORMERS, install))}


def debian():
    installs.apt("python3-torch")
    return "/usr/bin/python3", {}


BUILDS = {"pypi": pypi, "pypi-2.4": pypi_2_4, "conda": conda, "debian": debian}


def for_compiling(build):
    """The environment for torch.compile. Code without vectors is built sooner."""
    env = {"TORCHINDUCTOR_CACHE_DIR": installs.CACHE / f"torch-inductor-{build}"}
    env |= {"TORCHINDUCTOR_COMPILE_THREADS": "1", "TORCHINDUCTOR_VEC_ISA_OK": "0"}
    if build == "pypi-2.4":
        packages = "filelock", "jinja2", "networkx"
        pip = [pypi_2_4()[0], "-m", "pip", "install", "-q", "--no-compile", "--no-warn-conflicts"]
        env["PYTHONPATH"] = installs.cached(
            "torch-pypi-2.4-extras",
            packages,
            lambda folder: subprocess.run([*pip, "--target", folder, *packages], check=True),
        )
    return env


def start(build, script="job.py", **settings):
    python, env = BUILDS[build]()
    env |= settings
    env |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": installs.CACHE / "torch-bytecode"}
    return Target(python, JOBS / script, env=env)
