"""ONNX Runtime's wheels, a real model for them, and a job that runs models."""

import subprocess
import sys

import installs
from harness import ROOT, Target

OLDEST, NEWEST = "1.20.1", "1.32.0"
JOBS = ROOT / "tests/runtimes/onnxruntime"


def environment(version):
    wheels = f"onnxruntime=={version}", "numpy"
    return installs.venv(f"onnxruntime-{version}", "--no-compile", "--no-deps", *wheels)


def binary(version, name="libonnxruntime.so.*"):
    return next(environment(version).glob(f"lib/*/site-packages/onnxruntime/capi/{name}"))


def minilm():
    model, path = "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"

    def install(folder):
        python = installs.venv("huggingface", "--no-compile", "huggingface_hub") / "bin/python"
        download = f"hub.hf_hub_download({model!r}, {path!r}, local_dir={str(folder)!r})"
        subprocess.run([python, "-c", f"import huggingface_hub as hub; {download}"], check=True)

    return installs.cached("minilm", (model, path), install) / path


def write_models(folder):
    subprocess.run([sys.executable, JOBS / "models.py", folder], check=True)
    return folder


def start(version, folder, library=None):
    """Its profiles go into the folder. With no network, it can send no telemetry."""
    command = ["unshare", "--net", f"--wd={folder}", environment(version) / "bin/python"]
    env = {"OPENBLAS_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"}
    return Target(*command, JOBS / "job.py", *[library] * bool(library), env=env)
