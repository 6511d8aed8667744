"""`make install` and `make uninstall`, and programs that build against what is installed."""

import os
import re
import shutil
from pathlib import Path

import cuda_sdk
import installs
import pytest
from harness import ROOT, Target, output, trace
from trees import BUILDER, files_under, make

CONSUMER = Path(__file__).parent / "consumer"


def operations(program, **options):
    with Target(program, **options) as target:
        return [(row["runtime"], row["name"]) for row in trace(target, "go").rows]


def loads_the_library(program):
    return "libtensortrace.so.1" in output("readelf", "-d", program)


def test_uninstall_removes_all_that_was_installed_and_nothing_else(clone, tmp_path):
    settings = [f"DESTDIR={tmp_path}/a stage", "PREFIX=/opt/my tools"]
    prefix = tmp_path / "a stage/opt/my tools"
    theirs = {"bin/other", "share/tensortrace/mine.bt"}
    for name in theirs:
        (prefix / name).parent.mkdir(parents=True)
        (prefix / name).touch()

    for _ in range(2):
        make(clone, "install", *settings)
    assert len(files_under(tmp_path)) == len(files_under(prefix)) > len(theirs)
    unit = (prefix / "lib/systemd/system/tensortrace-metrics@.service").read_text()
    assert 'ExecStart="/opt/my tools/bin/tensortrace" ' in unit

    for _ in range(2):
        make(clone, "uninstall", *settings, f"BUILD={tmp_path}/unbuilt")
    assert files_under(prefix) == theirs
    assert list(prefix.rglob("*tensortrace*")) == [prefix / "share/tensortrace"]
    assert not (tmp_path / "unbuilt").exists()


def test_a_tilde_in_the_prefix(clone, tmp_path):
    make(clone, "install", f"DESTDIR={tmp_path}", "PREFIX=~/.local")
    assert (tmp_path / "home/user/.local/bin/tensortrace").is_file()


def test_installing_as_root_leaves_the_clone_to_its_owner(clone, prefix):
    assert output("find", clone, "-not", "-user", BUILDER) == ""
    assert output("git", "status", "--porcelain", cwd=clone, user=BUILDER, env={}) == ""


def test_the_default_prefix_needs_no_settings(clone, tmp_path):
    """On this machine, but with a /usr/local and a loader's cache that are thrown away."""
    (tmp_path / "local").mkdir()
    (tmp_path / "etc").mkdir()
    output("cp", "-a", *Path("/etc").glob("ld.so.conf*"), "/etc/alternatives", tmp_path / "etc")
    inside = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--bind", "/tmp", "/tmp"]
    inside += ["--bind", tmp_path / "local", "/usr/local", "--bind", tmp_path / "etc", "/etc"]
    inside += ["--tmpfs", "/var/cache/ldconfig", "--chdir", tmp_path]
    make(clone, "install", inside=inside)
    script = 'cc "$0" $(pkg-config --cflags --libs tensortrace) && ./a.out < /dev/null'
    assert output(*inside, "sh", "-c", script, CONSUMER / "library.c") == "ready\n"


@pytest.mark.parametrize(
    ("module", "source"), [("tensortrace-header", "header"), ("tensortrace", "library")]
)
def test_pkg_config(prefix, tmp_path, module, source):
    env = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = output("pkg-config", "--cflags", "--libs", f"{module} >= 0.1", env=env).split()
    program = tmp_path / source
    output("cc", "-o", program, CONSUMER / f"{source}.c", "-Wl,--no-as-needed", *flags)
    assert loads_the_library(program) == (source == "library")
    assert operations(program, env={"LD_LIBRARY_PATH": prefix / "lib"}) == [(source, "fc1")]


def test_cmake(prefix, tmp_path):
    installs.apt("cmake")
    output("cmake", "-S", CONSUMER, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", tmp_path)
    for name, runtime in ("header", "header"), ("shared", "library"), ("static", "library"):
        assert loads_the_library(tmp_path / name) == (name == "shared")
        assert operations(tmp_path / name) == [(runtime, "fc1")]


def exports(library):
    return output("nm", "-Dj", "--defined-only", library).split()


def test_the_halide_bridge(prefix):
    assert "tensortrace_halide_install" in exports(
        prefix / "lib/tensortrace/libtensortrace-halide.so"
    )


def test_the_cupti_bridge_builds_as_the_manual_says(prefix, tmp_path):
    """With NVIDIA's wheels, laid out as a toolkit."""
    nvidia = Path(cuda_sdk.install().cupti).parents[2]
    cupti = tmp_path / "extras/CUPTI"
    for part in "cuda_runtime", "cuda_nvcc":
        shutil.copytree(nvidia / part / "include", tmp_path / "include", dirs_exist_ok=True)
    shutil.copytree(nvidia / "cuda_cupti/include", cupti / "include")
    (cupti / "lib64").mkdir()
    (cupti / "lib64/libcupti.so").symlink_to(nvidia / "cuda_cupti/lib/libcupti.so.12")

    page = (ROOT / "docs/guide/installing.md").read_text()
    script = re.search(r"```sh\n(.*?)```", page, re.S)[1]
    output("env", f"PREFIX={prefix}", f"CUDA_HOME={tmp_path}", "sh", "-ec", script, cwd=tmp_path)
    assert "InitializeInjection" in exports(tmp_path / "libtensortrace-cupti.so")


def test_the_installed_manual_has_its_pages(prefix):
    manual = prefix / "share/doc/tensortrace"
    links = re.findall(r"\]\((docs/[^)#]+)", (manual / "README.md").read_text())
    assert links
    assert set(links) <= files_under(manual)


def test_everything_has_one_version(prefix):
    version = re.search(
        r'^version = "(.*)"', (ROOT / "tools/python/pyproject.toml").read_text(), re.M
    )
    assert output(prefix / "bin/tensortrace", "--version") == f"tensortrace {version[1]}\n"
