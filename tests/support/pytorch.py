"""The three builds of PyTorch, and a job on each that serves requests."""

import subprocess

import installs
from harness import ROOT, Target

JOBS = ROOT / "tests/runtimes/torch_jobs"
TRANSFORMERS = "transformers==5.27.1"


def pypi():
    folder = installs.venv("torch-pypi", "--no-compile", "torch==2.16.0", TRANSFORMERS, "numpy")
    return folder / "bin/python", {}


def conda():
    python = installs.conda("torch-conda", "pytorch-cpu=2.14.1", "numpy") / "bin/python"

    def install(folder):
        pip = [python, "-m", "pip", "install", "-q", "--no-compile"]
        subprocess.run([*pip, "--target", folder, TRANSFORMERS], check=True)

    return python, {"PYTHONPATH": str(installs.cached("torch-conda-extras", TRANSFORMERS, install))}


def debian():
    installs.apt("python3-torch")
    return "/usr/bin/python3", {}


BUILDS = {"pypi": pypi, "conda": conda, "debian": debian}


def start(build, script="job.py"):
    python, env = BUILDS[build]()
    env |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": installs.CACHE / "torch-bytecode"}
    return Target(python, JOBS / script, env=env)
