"""A runtime that is traced in part gets one line at attach, and a whole one gets none.

Most cases are real libraries in which a symbol that the adapter needs was renamed."""

import sys
from pathlib import Path

import builds
import llama
import pytest
import pytorch
from harness import Target, Tracer, build


def notices(library, *options):
    """What the tracer says before it is tracing a process that maps the file."""
    with Target(sys.executable, builds.MAPPER, library) as job, Tracer(job, *options) as tracer:
        return tracer.stop().messages[:-2]


def debian_torch():
    pytorch.debian()
    return Path("/usr/lib/x86_64-linux-gnu/libtorch_cpu.so.1.13")


LIBRARIES = {
    "torch": debian_torch,
    "onednn": lambda: builds.onednn_prefix("3.13") / "lib/libdnnl.so",
    "litert": lambda: builds.litert_package() / "libLiteRt.so",
    "interpreter": lambda: builds.litert_package() / "libpywrap_litert_common.so",
}


@pytest.mark.parametrize(
    ("library", "symbol", "expected"),
    [
        ("torch", "_ZNK2at10TensorBase8data_ptrIfEEPT_v", "the contents of tensors"),
        ("onednn", "dnnl_memory_get_memory_desc", "primitives are shown without tensors"),
        ("litert", "LiteRtGetTensorBufferTensorType", "may lack their tensors:"),
        ("interpreter", "_ZN6tflite8Subgraph9SetInputsESt6vectorIiSaIiEE", "lack their tensors:"),
        ("interpreter", "_ZNK6tflite8Subgraph7GetNameB5cxx11Ev", "may lack their names:"),
    ],
)
def test_a_layout_that_cannot_be_learnt(tmp_path, library, symbol, expected):
    whole, damaged = LIBRARIES[library](), tmp_path / "damaged.so"
    code, name = whole.read_bytes(), f"{symbol}\0".encode()
    assert name in code
    damaged.write_bytes(code.replace(name, name[:-2] + b"#\0"))
    usual = 1 if library == "torch" else 0  # Debian's has no boxed calls
    assert len(notices(whole)) == usual
    [line] = notices(damaged)[usual:]
    assert expected in line
    damaged.unlink()


def library_of(folder, source, *flags):
    (folder / "source.c").write_text(source)
    return build(folder / "source.c", folder / "library.so", "-shared", "-fPIC", *flags)


def test_functions_without_exits_share_a_line(tmp_path):
    endless = '(void) { __asm__(".fill 300, 1, 0x90"); for (;;); }\n'
    source = f"void sgemm_{endless}void dgemm_{endless}void sgemv_(void) {{}}\n"
    library = library_of(tmp_path, source, "-fno-ipa-icf")
    [line] = notices(library)
    assert "gemm and 1 more are not traced: cannot find every way out" in line
    assert notices(library, "-n", "sgemv") == []


def test_a_stripped_back_end_beside_ggml_s_own(tmp_path):
    """As in a static build, where the scheduler's functions are exported but no back end's."""
    base, damaged = llama.environment() / "lib/libggml-base.so", tmp_path / "static.so"
    other, back_end = b"\0ggml_backend_dev_memory\0", b"\0ggml_backend_device_reg\0"
    code = base.read_bytes().replace(b"_graph_computeP12ggml_b", b"_graph_compute#12ggml_b")
    assert other in code
    damaged.write_bytes(code.replace(other, back_end))
    assert notices(base) == []
    [line] = notices(damaged)
    assert "a ggml back end is stripped" in line
