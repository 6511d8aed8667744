"""`make lint` keeps the architecture."""

import shutil
import subprocess

import pytest
from harness import ROOT


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tree")
    for name in "bpf", "user", "tools/lint", "tools/packages":
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "Makefile", folder)
    return folder


@pytest.mark.parametrize(
    ("path", "line", "fault"),
    [
        ("user/event/event.c", '#include "output/verbose.h"', "may not include"),
        ("user/analysis/tally.c", '#include "../output/verbose.h"', "may not include"),
        ("user/session/reader.c", '#include "runtimes/probes/x.h"', "may not include"),
        ("user/runtimes/ggml/ggml.c", '#include "runtimes/blas/call.h"', "may not include"),
        ("user/runtimes/ggml/ggml.c", '#include "blas/blas.h"', "may not include"),
        ("bpf/ggml/ggml.bpf.c", '#include "base/text.h"', "may not include"),
        ("user/output/lines.c", 'static const char *name = "torch";', "names a runtime"),
        ("bpf/common/shared.h", "/* For Halide. */", "names a runtime"),
        ("user/stages/launches.c", '#define X event_int(event, "key", 0)', "keys.h"),
    ],
)
def test_a_line_against_the_architecture(tree, path, line, fault):
    original = (tree / path).read_text()
    (tree / path).write_text(f"{line}\n{original}")
    command = ["make", "-o", "lint-tools", "lint", f"FILES={path}"]
    result = subprocess.run(command, cwd=tree, capture_output=True, text=True, check=False)
    (tree / path).write_text(original)
    (message,) = (each for each in result.stderr.splitlines() if each.startswith(path))
    assert result.returncode != 0 and message.startswith(f"{path}:1:") and fault in message
