"""The parts of the CUDA toolkit that NVIDIA publishes as wheels."""

import installs


def install():
    """The folder that has one folder for each part."""
    wheels = installs.venv(
        "cuda-toolkit",
        "nvidia-cuda-nvrtc-cu12==12.9.86",
        "nvidia-cuda-cupti-cu12==12.9.79",
        "nvidia-cuda-runtime-cu12==12.9.79",
        "nvidia-cuda-nvcc-cu12==12.9.86",
    )
    return next(wheels.glob("lib/*/site-packages/nvidia"))
