"""The Python package, installed in the ways that people will."""

import csv
import sys

import installs
import pytest
from harness import output, run
from trees import entering, files_under

JOB = """
import array, tensortrace
with tensortrace.span("step", batch=2):
    tensortrace.dump("x", array.array("f", [1, 2.5]))
"""


def assert_traced(lines):
    assert [(row["name"], row["attributes"]) for row in csv.DictReader(lines.splitlines())] == [
        ("x", "values:[1,2.5]"),
        ("step", "batch:2"),
    ]


@pytest.fixture(scope="module")
def tools():
    installs.apt("python3-dev")
    return installs.venv("python-build", "build==1.2.2") / "bin"


def test_a_wheel_needs_no_compiler(tools, repository, debian, tmp_path):
    """`build` makes the wheel from the source archive, so that is tested too."""
    output("git", "clone", "-q", repository, tmp_path / "clone")
    output(tools / "pyproject-build", "--outdir", debian / "tmp", tmp_path / "clone/tools/python")
    (wheel,) = debian.glob("tmp/*.whl")

    inside = entering(
        debian, "--ro-bind", tools.parent, tools.parent, "--setenv", "PYTHONPATH", "/site"
    )
    output(*inside, tools / "pip", "install", "--no-index", "--target=/site", f"/tmp/{wheel.name}")
    assert_traced(output(*inside, "tensortrace", "--", "python3", "-c", JOB))

    package = debian / "site/tensortrace"
    sources = tmp_path / "clone/tools/python/tensortrace"
    assert files_under(package / "torch_bridge") == files_under(sources / "torch_bridge")
    assert list(package.glob("_halide_bridge*.so"))


def test_a_git_url(tools, repository, tmp_path):
    output(sys.executable, "-m", "venv", "--without-pip", tmp_path)
    url = f"git+file://{repository}#subdirectory=tools/python"
    output(tools / "pip", "--python", tmp_path / "bin/python", "install", url)
    assert_traced(run("--", tmp_path / "bin/python", "-c", JOB, cwd=tmp_path).stdout)
