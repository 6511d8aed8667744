"""Installs the Python package of this tree."""

import shutil
import subprocess

import installs
from harness import ROOT

PACKAGE = ROOT / "tools/python"


def install(folder, **variables):
    """The environment that finds it. It is built from a copy, so that the tree stays clean."""
    installs.apt("python3-dev")
    pip = installs.venv("pip-build", "setuptools==80.9.0") / "bin/pip"
    source = shutil.copytree(PACKAGE, folder / "source")
    settings = [f"{name}={value}" for name, value in variables.items()]
    command = ["env", *settings, pip, "install", "-q", "--no-build-isolation", "--target"]
    subprocess.run([*command, folder / "site", source], check=True)
    return {"PYTHONPATH": str(folder / "site")}
