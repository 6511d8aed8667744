"""Runs each request as Python, with NumPy, SciPy and ctypes at hand."""

import ctypes
import sys

import numpy as np
import scipy.linalg.blas

NAMES = {"np": np, "ones": np.ones, "blas": scipy.linalg.blas, "ctypes": ctypes}

print("ready", flush=True)
for line in sys.stdin:
    exec(line, NAMES)
    print("done", flush=True)
