"""The BLAS adapter, against the arrays that were really multiplied and the libraries' own logs."""

import json
import re
from pathlib import Path

import builds
import installs
import llama
import pytest
from harness import Target, Trace, build, run, trace

HERE = Path(__file__).parent / "blas"
DEBIAN = Path("/usr/lib/x86_64-linux-gnu")
SEQUENTIAL = {"MKL_THREADING_LAYER": "SEQUENTIAL"}


def routines(letters, *stems):
    return [
        f"{interface}{letter}{stem}"
        for interface in ("cblas_", "")
        for letter in letters
        for stem in stems
    ]


PLAIN = routines("sdcz", "gemm", "gemv")
BATCHED = routines("sdcz", "gemm_batch", "gemm_batch_strided")
MKL = [
    *PLAIN,
    *BATCHED,
    *routines("sdcz", "gemv_batch", "gemv_batch_strided"),
    *routines("cz", "gemm3m"),
    *routines("h", "gemm"),
]


def caller(library, pattern="{}", bits=32, env=None):
    return Target(llama.python(), HERE / "calls.py", library, pattern, bits, env=env)


def mkl(pattern="{}", bits=32, **env):
    library = llama.environment() / "lib/libmkl_rt.so"
    return caller(library, pattern, bits, {**SEQUENTIAL, **env})


def wheel(package):
    (library,) = llama.python().parents[1].glob(f"lib/*/site-packages/{package}.libs/*openblas*")
    return library


def operations(target, request, *options):
    events = trace(target, request, "-f", "json", *options).events
    return [event for event in events if event["kind"] == "exec"]


def shapes(event):
    return [tensor["shape"] for tensor in event["tensors"]]


def check_routines(target, names):
    target.ask(names[0])  # libmkl_rt loads the real library at the first call
    result = trace(target, " ".join(names), "-f", "json")
    seen = [
        [
            event["name"],
            [[each["dtype"], each["shape"], each.get("strides")] for each in event["tensors"]],
            event["attributes"]["flops"],
            event["attributes"]["bytes"],
        ]
        for event in result.events
    ]
    assert seen == [json.loads(line) for line in result.answer]
    assert {name for name, *_ in seen} == set(names)
    assert {(event["status"], event["depth"]) for event in result.events} == {("ok", 0)}


@pytest.mark.parametrize("library", ["libopenblas.so.0", "openblas-pthread/libblas.so.3"])
def test_debian_openblas(library):
    with caller(DEBIAN / library) as target:
        check_routines(target, PLAIN)


def test_reference_blas_whose_cblas_calls_fortran():
    installs.apt("libblas3")
    with caller(DEBIAN / "blas/libblas.so.3") as target:
        check_routines(target, PLAIN)


@pytest.mark.parametrize(
    ("package", "pattern", "bits", "names"),
    [
        ("numpy", "scipy_{}64_", 64, [*PLAIN, "cblas_sgemm_batch"]),
        ("scipy", "scipy_{}", 32, [*PLAIN, "cblas_dgemm_batch"]),
    ],
)
def test_openblas_in_wheels(package, pattern, bits, names):
    with caller(wheel(package), pattern, bits) as target:
        check_routines(target, names)


@pytest.mark.parametrize("layer", ["LP64", "ILP64", "GNU,LP64"])
def test_mkl(layer):
    with mkl(bits=64 if layer == "ILP64" else 32, MKL_INTERFACE_LAYER=layer) as target:
        check_routines(target, MKL)


def test_mkl_64_suffix():
    with mkl("{}_64", 64) as target:
        check_routines(target, [name for name in MKL if name.startswith("cblas_")])


@pytest.mark.parametrize(
    ("call", "dtypes"),
    [
        ("cblas_gemm_bf16bf16f32(101, 111, 111, 2, 3, 4, one, a, 4, a, 3, one, c, 3)", "bf16 f32"),
        ("cblas_gemm_f16f16f32(101, 111, 111, 2, 3, 4, one, a, 4, a, 3, one, c, 3)", "f16 f32"),
        (
            "cblas_gemm_e4m3e4m3f32(101, 111, 111, 2, 3, 4, one, a, 4, a, 3, one, c, 3)",
            "f8_e4m3 f32",
        ),
        ("cblas_sgemm_compute(101, 111, 111, 2, 3, 4, a, 4, a, 3, one, c, 3)", "f32 f32"),
    ],
)
def test_mkl_extensions(call, dtypes):
    with Target(llama.python(), HERE / "evaluate.py", env=SEQUENTIAL) as target:
        target.ask(f"mkl = ctypes.CDLL('{llama.environment()}/lib/libmkl_rt.so')")
        target.ask("one, a, c = ctypes.c_float(1), *map(ctypes.create_string_buffer, (99, 99))")
        target.ask(f"mkl.{call}")
        (row,) = trace(target, f"mkl.{call}").rows
    assert row["tensors"] == "in:{0}:2x4 in:{0}:4x3 out:{1}:2x3".format(*dtypes.split())


def test_arguments_match_mkl_verbose():
    with mkl(MKL_VERBOSE="1") as target:
        target.ask("sgemm")
        result = trace(target, "sgemm dgemm zgemm", "-f", "json")
    logged = re.findall(r"MKL_VERBOSE (\w+)\((.*)\)", "\n".join(result.answer))
    keys = ["transa", "transb", "m", "n", "k", "lda", "ldb", "ldc"]
    assert len(logged) == 12
    assert [
        (event["name"].upper(), [str(event["attributes"][key]) for key in keys])
        for event in result.events
    ] == [
        (name, [word.upper() for word in arguments.split(",") if not word.startswith("0x")])
        for name, arguments in logged
    ]


def test_too_many_groups_are_cut_and_claim_no_work():
    with mkl() as target:
        target.ask("sgemm")
        event = operations(target, "sgemm_batch:17")[0]
    assert (event["cut"], len(event["tensors"]), event["attributes"]) == (True, 48, {"groups": 17})


def test_selecting_the_inner_routine_shows_only_direct_calls():
    with mkl() as target:
        target.ask("sgemm")
        events = operations(target, "cblas_sgemm sgemm dgemm", "-n", "sgemm")
    assert [event["name"] for event in events] == ["sgemm"] * 4


@pytest.fixture(scope="module")
def python():
    with Target(llama.python(), HERE / "evaluate.py") as target:
        yield target


@pytest.mark.parametrize(
    ("dtype", "letter"), [("f32", "s"), ("f64", "d"), ("c64", "c"), ("c128", "z")]
)
def test_numpy_matmul(python, dtype, letter):
    code = f"{dtype[0]}{int(dtype[1:]) // 8}"
    (event,) = operations(python, f"ones((30, 40), '{code}') @ ones((40, 50), '{code}')")
    assert (event["runtime"], event["name"]) == ("blas", f"cblas_{letter}gemm")
    assert [event["attributes"][key] for key in "mnk"] == [30, 50, 40]
    assert event["tensors"] == [
        {"role": role, "dtype": dtype, "shape": shape, "device": "cpu"}
        for role, shape in [("in", [30, 40]), ("in", [40, 50]), ("out", [30, 50])]
    ]
    assert event["duration_ns"] > 0


def test_numpy_and_scipy_in_one_process(python):
    events = operations(python, "ones((3, 4)) @ ones(4), blas.sgemm(1, ones((2, 3)), ones((3, 5)))")
    assert [(event["name"], shapes(event)) for event in events] == [
        ("cblas_dgemv", [[3, 4], [4], [3]]),
        ("sgemm", [[2, 3], [3, 5], [2, 5]]),
    ]


@pytest.mark.parametrize(("components", "count"), [("matmul", 1), ("gemm_api", 1), ("softmax", 0)])
def test_components(python, components, count):
    assert len(operations(python, "ones((3, 4)) @ ones((4, 5))", "-c", components)) == count


def test_command_that_loads_numpy_later():
    script = "import numpy as np; np.ones((3, 4)) @ np.ones((4, 5))"
    (row,) = Trace.of(run("-n", "*gemm", "--", llama.python(), "-c", script)).rows
    assert (row["component"], row["tensors"], row["attributes"]) == (
        "gemm_api",
        "in:f64:3x4 in:f64:4x5 out:f64:3x5",
        "m:3 n:5 k:4 flops:120 bytes:376",
    )


def test_static_copy_nests_in_another_runtime_and_survives_bad_arguments(tmp_path):
    program = build(HERE / "static.c", tmp_path / "static", "-l:libopenblas.a", "-lm")
    with Target(program) as target:
        gemm, layer = operations(target, "multiply 2")
        refused, _ = operations(target, "multiply -1")
    assert (shapes(gemm), gemm["parent_id"]) == ([[2, 4], [4, 3], [2, 3]], layer["id"])
    assert (refused["name"], refused.get("tensors", [])) == ("cblas_sgemm", [])


@pytest.fixture(scope="module")
def dnnl(tmp_path_factory):
    source, flags = HERE / "dnnl.c", builds.onednn_flags("3.13")
    builds.tidy(source, *flags)
    program = build(source, tmp_path_factory.mktemp("dnnl") / "dnnl", *flags)
    with Target(program, env={"ONEDNN_VERBOSE": "1"}) as target:
        yield target


def test_native_lines_match_onednn_verbose(dnnl):
    def without_times(lines):
        return [line.rsplit(",", 1)[0] for line in lines if ",gemm_api," in line]

    result = trace(dnnl, "ways 32", "-f", "native")
    assert len(without_times(result.answer)) == 96
    assert without_times(result.lines) == without_times(result.answer)


def test_refused_dnnl_call_is_failed(dnnl):
    (event,) = operations(dnnl, "bad 1")
    assert (event["name"], event["status"]) == ("dnnl_sgemm", "failed")
