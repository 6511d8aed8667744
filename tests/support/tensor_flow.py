"""TensorFlow's wheel, and a job that runs a Keras model on it."""

import installs
from harness import ROOT, Target

VERSION = "2.22.1"
JOB = ROOT / "tests/runtimes/tensorflow/job.py"

# What importing it and Keras needs, which is less than they ask for.
WHEELS = (
    f"tensorflow-cpu=={VERSION} keras==3.16.0 absl-py flatbuffers gast h5py ml_dtypes namex numpy "
    "opt_einsum optree packaging protobuf<8 rich six termcolor typing_extensions wrapt "
    "requests certifi charset_normalizer idna urllib3"
)


def environment():
    return installs.venv("tensorflow", "--no-compile", "--no-deps", *WHEELS.split())


def library(part):
    return next(environment().glob(f"lib/*/site-packages/tensorflow/libtensorflow_{part}.so.2"))


def start(folder):
    """Its profiles go into the folder. It has no network."""
    env = {"TF_ENABLE_ONEDNN_OPTS": "1", "TF_CPP_MIN_LOG_LEVEL": "2", "OPENBLAS_NUM_THREADS": "1"}
    command = "unshare", "--net", f"--wd={folder}", environment() / "bin/python", JOB
    return Target(*command, env=env)
