"""libtensortrace, installed and found through pkg-config."""

import os

import pytest
from harness import PROGRAMS, Target, build, make_in, output, trace


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    stage = tmp_path_factory.mktemp("ffi")
    make_in(stage / "build", "install-libtensortrace", f"DESTDIR={stage}", "PREFIX=/opt/tt")
    return stage / "opt/tt"


@pytest.fixture(scope="module", params=["shared", "static"])
def target(request, prefix):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = output("pkg-config", "--cflags", "--libs", "tensortrace", env=environment).split()
    flags += ["-static"] if request.param == "static" else [f"-Wl,-rpath,{prefix}/lib"]
    source = PROGRAMS / "foreign.c"
    with Target(build(source, prefix / request.param, f"-I{prefix}/include", *flags)) as running:
        yield running


def test_every_function_and_item(target):
    result = trace(target, "everything", "-v", "all", "--values")
    columns = ["depth", "runtime", "operation", "name", "attributes"]
    assert [" ".join(row[column] for column in columns) for row in result.rows] == [
        "1 lang create:failed inner status:5",
        "1 lang var store var:3",
        "0 other warn 100%s source:a.rs:7",
        "1 lang realization f step:tag tag:note",
        "0 lang exec outer impl:jit var:3 alpha:0.5 grid:2 launch_id:9 device_ns:250 out0:[1,3]",
    ]
    assert result.rows[-1]["tensors"] == "in:f32:2@gpu out:i16:2/2"
    assert result.answer == ["1 1 0 1"]


def test_gates(target):
    assert target.ask("everything") == ["0 0 0 0"]
    result = trace(target, "everything", "--var", "3")
    assert ([row["name"] for row in result.rows], result.answer) == (["store"], ["1 0 1 0"])


def test_runtimes_are_named_at_run_time(target):
    assert [row["name"] for row in trace(target, "everything", "-r", "other").rows] == ["100%s"]


def test_too_many_items_are_cut(target):
    (event,) = trace(target, "crowded 1000", "-f", "json").events
    assert event["cut"]


@pytest.mark.parametrize(
    ("level", "names"),
    [("all", ["runtime", "items", "key", "source", "step"]), ("1", ["runtime", "source"])],
)
def test_wild_pointers_are_cut(target, level, names):
    events = trace(target, "wild 8", "-v", level, "-f", "json").events
    assert [(event["name"], event["cut"]) for event in events] == [(name, True) for name in names]


def test_only_the_interface_is_exported(prefix):
    names = output("nm", "-Dj", "--defined-only", prefix / "lib/libtensortrace.so").split()
    state = ["tt_v1_thread", "tt_v1_threads"]  # which the files of a process share
    assert [name for name in names if not name.startswith("tensortrace_")] == state
