"""The package, and an installation from a clone, on a Debian that has no compiler."""

import csv
import re
import shutil

import installs
import pytorch
from harness import output
from trees import entering, files_under, make

COMPILERS = re.compile(r"(.*-)?(cc1?|gcc|[cg]\+\+|clang|llc|as|ld|make|bpftool)(-[\d.]+)?")
JOB = "import torch; torch.mm(torch.ones(2, 3), torch.ones(3, 4))"


def assert_traces_pytorch(root):
    python, _ = pytorch.pypi()
    environment = python.parents[1]
    programs = [*root.glob("usr/**/*bin/*"), *environment.glob("bin/*")]
    assert not [path for path in programs if COMPILERS.fullmatch(path.name)]

    inside = entering(root, "--ro-bind", environment, environment)
    lines = output(*inside, "tensortrace", "-r", "torch", "-c", "matmul", "--", python, "-c", JOB)
    assert [(row["name"], row["tensors"]) for row in csv.DictReader(lines.splitlines())] == [
        ("aten::mm", "in:f32:2x3 in:f32:3x4 out:f32:2x4")
    ]


def test_the_package_traces_pytorch(debian):
    assert_traces_pytorch(debian)


def test_an_installation_outlives_its_clone(debian, clone, tmp_path):
    output(*entering(debian), "dpkg", "--purge", "tensortrace")
    assert not [name for name in files_under(debian) if "tensortrace" in name]

    output("cp", "-a", "--link", clone, tmp_path / "clone")
    make(tmp_path / "clone", "install", f"DESTDIR={debian}")
    shutil.rmtree(tmp_path / "clone")
    assert_traces_pytorch(debian)


def test_it_depends_on_just_the_libraries_that_it_loads(deb, pristine_debian):
    needed = re.findall(
        r"Shared library: \[(.*)\]",
        output("readelf", "-d", pristine_debian / "usr/bin/tensortrace"),
    )
    owners = output(
        "dpkg-query", f"--root={pristine_debian}", "-S", *(f"*/{name}" for name in needed)
    )
    depends = output("dpkg-deb", "--field", deb, "Depends").split(",")
    assert {each.split()[0] for each in depends} == set(re.findall(r"^[^:]+", owners, re.M))


def test_lintian(deb):
    installs.apt("lintian")
    output("lintian", "--allow-root", "--fail-on", "error,warning", deb)


def test_the_package_holds_what_make_installs(deb, prefix, tmp_path):
    output("dpkg-deb", "--extract", deb, tmp_path)
    packaged, installed = files_under(tmp_path / "usr"), files_under(prefix)
    assert packaged - installed == {
        "share/doc/tensortrace/changelog.gz",
        "share/doc/tensortrace/copyright",
        "share/lintian/overrides/tensortrace",
        "share/man/man1/tensortrace.1.gz",
        "share/zsh/vendor-completions/_tensortrace",
    }
    assert installed - packaged == {
        "share/doc/tensortrace/LICENSE",
        "share/man/man1/tensortrace.1",
        "share/zsh/site-functions/_tensortrace",
    }
