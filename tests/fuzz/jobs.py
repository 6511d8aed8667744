"""Real jobs, one for each decoder, whose files, records and captures are the seeds."""

import subprocess
from collections import namedtuple

import cuda_sdk
import installs
import llama
import pytorch
from harness import ROOT, Target, build

E2E, RUNTIMES = ROOT / "tests/e2e", ROOT / "tests/runtimes"
SMALL = "-g0", "-Wl,-z,noseparate-code"

Job = namedtuple("Job", "target runtime requests")


def with_prefix(prefix, library):
    return f"-isystem{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", library


def with_probes(source, *requests):
    def start(folder):
        return Job(Target(build(E2E / source, folder / "job", *SMALL, "-lm")), None, requests)

    return start


def bridged(folder):
    """Events that name this runtime are completed as its bridge's are."""
    program = build(E2E / "programs/arbitrary.c", folder / "job", '-DTT_RUNTIME="torch"')
    return Job(Target(program), None, ["emit 1"])


def onednn(folder, *flags):
    program = build(RUNTIMES / "programs/onednn_primitives.cpp", folder / "job", "-O0", *flags)
    return Job(Target(program), "onednn", ["common", "rare", "fail"])


def onednn_2(folder):
    installs.apt("libdnnl-dev")
    return onednn(folder, "-ldnnl")


def onednn_3(folder):
    return onednn(folder, *with_prefix(installs.conda("onednn", "onednn=3.13.*=omp*"), "-ldnnl"))


def halide(folder):
    installs.apt("python3-halide", "libhalide14-0-dev")
    script = RUNTIMES / "halide/pipelines.py"
    subprocess.run(["/usr/bin/python3", script, "compile", folder], check=True)
    flags = "-isystem/usr/include/halide14", *sorted(folder.glob("*.o")), "-ldl", "-lm"
    program = build(RUNTIMES / "halide/aot.c", folder / "job", *flags)
    return Job(Target(program), "halide", ["mixed 3", "types 2", "lanes 2"])


def ggml(folder):
    flags = with_prefix(llama.environment(), "-lggml-base")
    target = Target(build(RUNTIMES / "ggml/graphs.c", folder / "job", *flags))
    target.ask("load")
    return Job(target, "ggml", ["layer 1", "heavy 1"])


def blas(folder):
    program = build(RUNTIMES / "blas/static.c", folder / "job", "-lopenblas")
    return Job(Target(program), "blas", ["multiply 2"])


def litert(folder):
    python = installs.venv("litert", "ai-edge-litert==2.4.1") / "bin/python"
    subprocess.run([python, RUNTIMES / "litert/model.py", folder / "model"], check=True)
    (package,) = python.parents[1].glob("lib/*/site-packages/ai_edge_litert")
    flags = f"-L{package}", f"-Wl,-rpath,{package}", "-lLiteRt"
    program = build(RUNTIMES / "litert/c_api.c", folder / "job", *flags)
    return Job(Target(program, folder / "model"), "litert", ["run", "device", "wild 3"])


def cuda(folder):
    """On the stand-in for the driver, so that the calls succeed."""
    sdk = cuda_sdk.install()
    stand_in = build(RUNTIMES / "cuda/stand_in.c", folder / "so", *sdk.headers, "-shared", "-fPIC")
    program = build(RUNTIMES / "cuda/program.c", folder / "job", *sdk.headers, *sdk.libraries)
    target = Target(program, env={"LD_PRELOAD": str(stand_in)})
    return Job(target, "cuda", ["compile", "memory", "load", "library", "launch"])


def torch(_folder):
    requests = [f"list(cases.run(cases.{group}()))" for group in ("unboxed", "boxed")]
    return Job(pytorch.start("debian"), "torch", requests)


JOBS = {
    "spans": with_probes("programs/instrumented.c", "details", "messages", "batched 2", "hostile"),
    "moments": with_probes(
        "programs/moments.c", "pipeline", "machine", "memory", "compile", "launches"
    ),
    "values": with_probes("programs/tensors.c", "plain", "types", "layouts", "device", "wild"),
    "findings": with_probes("programs/nans.c", "model", "in_place"),
    **{
        job.__name__: job
        for job in (bridged, onednn_2, onednn_3, halide, ggml, blas, litert, cuda, torch)
    },
}
