"""A well-known runtime that has no adapter gets one line."""

import sys

import builds
import installs
import pytest
from harness import Target, build, run

WHEELS = ("openvino==2026.5.1", "jaxlib==0.10.2", "ml_dtypes", "numpy")
WAIT = "print('ready', flush=True); input()"

# By the name that -r takes: the title, and what a job does to load the runtime.
REAL = {
    "openvino": ("OpenVINO", "import openvino; openvino.Core().available_devices"),
    "xla": ("XLA", "import jaxlib.xla_client"),
}


def unsupported(result):
    lines = result.stderr.splitlines()
    return [line.split(": ")[2].split(" is ")[0] for line in lines if "is not supported" in line]


@pytest.mark.parametrize("name", REAL)
def test_a_real_wheel(name):
    title, loading = REAL[name]
    python = installs.venv("unsupported", "--no-compile", "--no-deps", *WHEELS) / "bin/python"
    # With no network, a runtime can send no telemetry.
    with Target("unshare", "--net", python, "-c", f"{loading}; {WAIT}") as job:
        attach = "-p", job.pid, "-d", "1ms"
        beside_blas = run(*attach)
        assert unsupported(beside_blas) == [title] and beside_blas.returncode == 0
        assert unsupported(run("list", "-p", job.pid)) == [title]
        assert unsupported(run(*attach, "-r", f"blas,{name}")) == [title]
        assert unsupported(run(*attach, "-r", "blas")) == []


def stand_in(folder, symbol):
    (folder / "source.c").write_text(f"void {symbol}(void) {{}}\n")
    return build(folder / "source.c", folder / f"{symbol}.so", "-shared", "-fPIC")


def test_the_files_of_a_runtime_share_a_line_where_nothing_else_is_found(tmp_path):
    title, symbols = "XLA", ["PyInit_xla_extension", "GetPjrtApi"]
    files = [stand_in(tmp_path, symbol) for symbol in symbols]
    assert [unsupported(run("list", file)) for file in files] == [[title]] * len(files)
    with Target(sys.executable, builds.MAPPER, *files) as job:
        for result in run("-p", job.pid), run("list", "-p", job.pid):
            assert unsupported(result) == [title] and result.returncode == 1
        assert unsupported(run("list", "-p", job.pid, job.pid)) == [title] * 2


def test_a_longer_name_is_no_mark_and_the_runtimes_are_not_offered(tmp_path):
    assert "found nothing to trace" in run("list", stand_in(tmp_path, "GetPjrtApis")).stderr
    offered = run("-r", "help").stderr
    assert "torch" in offered and "openvino" not in offered
