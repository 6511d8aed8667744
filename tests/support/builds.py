"""Programs as tests, fuzzers and benchmarks all build them."""

import subprocess

import installs
from harness import PROGRAMS, ROOT, build

SOURCES = ROOT / "tests/runtimes"
MAPPER = SOURCES / "programs/mapper.py"
HALIDE_14_HEADERS = "/usr/include/halide14"
ONEDNN = {"3.11": ("onednn-3.11", "onednn=3.11.1=omp*"), "3.13": ("onednn", "onednn=3.13.*=omp*")}


def tidy(source, *flags):
    """`make lint` passes over a source that needs a runtime's headers, so its test calls this."""
    installs.apt("clang-tidy")
    flags += f"-I{ROOT}/headers", f"-I{ROOT}/tests/support"
    flags += ("-Qunused-arguments",)  # the linker's
    subprocess.run(["clang-tidy", "--quiet", source, "--", *flags], check=True)


def restless(folder):
    """That job, and beside it the plug-ins that it loads."""
    for version in range(3):
        flags = "-shared", "-fPIC", f"-DEDITION={version}"
        build(PROGRAMS / "versions.c", folder / f"{version}.so", *flags)
    return build(PROGRAMS / "restless.c", folder / "restless")


def linking(prefix, library):
    """The flags for a library in a conda environment."""
    return f"-isystem{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", library


def onednn_prefix(version):
    return installs.conda(*ONEDNN[version])


def onednn_flags(version):
    if version == "2.6":
        installs.apt("libdnnl-dev")
        return ("-ldnnl",)
    return linking(onednn_prefix(version), "-ldnnl")


def onednn_primitives(version, program):
    return build(SOURCES / "programs/onednn_primitives.cpp", program, "-O0", *onednn_flags(version))


def onednn_tensors(version, program):
    return build(SOURCES / "programs/onednn_tensors.cpp", program, "-O0", *onednn_flags(version))


def litert_python():
    return installs.venv("litert", "ai-edge-litert==2.4.1") / "bin/python"


def litert_package():
    return next(litert_python().parents[1].glob("lib/*/site-packages/ai_edge_litert"))


def litert_model(folder):
    model = folder / "model.tflite"
    subprocess.run([litert_python(), SOURCES / "litert/model.py", model], check=True)
    return model


def litert_program(folder):
    """Its argument is the model."""
    package = litert_package()
    flags = f"-L{package}", f"-Wl,-rpath,{package}", "-lLiteRt"
    return build(SOURCES / "litert/c_api.c", folder / "c_api", *flags)


def halide_python(version):
    if version == 14:
        installs.apt("python3-halide", "libhalide14-0-dev")
        return "/usr/bin/python3"
    return installs.venv("halide-21", "halide==21.0.0") / "bin/python"


def halide_objects(version, folder):
    script = SOURCES / "halide/pipelines.py"
    subprocess.run([halide_python(version), script, "compile", folder], check=True)
    return sorted(folder.glob("*.o"))


def halide_program(version, program, *inputs):
    headers = HALIDE_14_HEADERS
    if version != 14:
        (headers,) = halide_python(version).parents[1].glob("lib/*/site-packages/halide/include")
    return build(SOURCES / "halide/aot.c", program, f"-isystem{headers}", *inputs, "-ldl", "-lm")
