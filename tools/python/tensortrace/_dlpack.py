"""Asks an array for a DLPack capsule, in whichever version of the protocol it speaks."""

from typing import Any

CUDA, ROCM, CUDA_MANAGED = 2, 10, 13
NO_SYNCHRONISATION = -1


def capsule_of(array: Any) -> object:
    if getattr(array, "requires_grad", False):
        array = array.detach()  # PyTorch exports nothing that autograd tracks
    queued = array.__dlpack_device__()[0] in (CUDA, ROCM, CUDA_MANAGED)
    options = {"stream": NO_SYNCHRONISATION} if queued else {}
    try:
        return array.__dlpack__(max_version=(1, 0), **options)
    except TypeError:
        return array.__dlpack__(**options)
