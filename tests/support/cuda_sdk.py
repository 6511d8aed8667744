"""NVIDIA's driver library, headers, NVRTC and CUPTI."""

from types import SimpleNamespace

import installs


def install():
    driver = installs.conda("cuda-driver", "cuda-compat-impl=595.45.04") / "cuda-compat"
    wheels = installs.venv(
        "cuda-toolkit",
        "nvidia-cuda-nvrtc-cu12==12.9.86",
        "nvidia-cuda-cupti-cu12==12.9.79",
        "nvidia-cuda-runtime-cu12==12.9.79",
        "nvidia-cuda-nvcc-cu12==12.9.86",
    )
    nvidia = next(wheels.glob("lib/*/site-packages/nvidia"))
    includes = sorted(map(str, nvidia.glob("*/include")))
    nvrtc = nvidia / "cuda_nvrtc/lib"
    libraries = [driver / "libcuda.so.1", nvrtc / "libnvrtc.so.12", f"-Wl,-rpath,{driver}:{nvrtc}"]
    return SimpleNamespace(
        includes=includes,
        headers=[f"-isystem{include}" for include in includes],
        libraries=libraries,
        driver=libraries[0],
        cupti=nvidia / "cuda_cupti/lib/libcupti.so.12",
    )
