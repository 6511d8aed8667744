"""The RunMat bridge without the VM, which is too slow to build here: real_runmat.py has that."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, Target, trace
from installs import CACHE, cached

HERE = Path(__file__).parent / "runmat"
CRATE = ROOT / "tools/runmat"

MANIFEST = """
[package]
name = "driver"
edition = "2021"
[lib]
name = "vm"
path = "{here}/{library}.rs"
[[bin]]
name = "driver"
path = "{here}/main.rs"
[profile.dev]
debug = false
incremental = false
[dependencies]
log = "0.4"
tensortrace-runmat.path = "{crate}"
"""


def cargo(folder, *arguments, **environment):
    assert shutil.which("cargo"), "these tests need Rust, with clippy and rustfmt, on the PATH"
    environment = {**os.environ, "PKG_CONFIG_PATH": ROOT / "build/ffi/lib/pkgconfig", **environment}
    command = ["cargo", "-q", *arguments]
    return subprocess.check_output(command, cwd=folder, env=environment)


def use_published_lock(folder):
    """Pins all else to the versions that RunMat was published with."""
    packages = json.loads(cargo(folder, "metadata", "--format-version=1"))["packages"]
    [vm] = [package for package in packages if package["name"] == "runmat-vm"]
    shutil.copy(Path(vm["manifest_path"]).with_name("Cargo.lock"), folder)


def build_driver(library, dependencies=()):
    """A program with main.rs around one of the other files, which clippy checks on the way."""
    manifest = MANIFEST.format(here=HERE, library=library, crate=CRATE) + "\n".join(dependencies)
    folder = cached(f"runmat-{library}", dependencies, Path.mkdir)
    (folder / "Cargo.toml").write_text(manifest)
    if dependencies and not (folder / "Cargo.lock").exists():
        use_published_lock(folder)
    clippy = {"RUSTC_WORKSPACE_WRAPPER": "clippy-driver", "CLIPPY_ARGS": "-Dwarnings"}
    cargo(folder, "build", **clippy)
    return folder / "target/debug/driver"


@pytest.fixture(scope="module")
def driver():
    return build_driver("replay")


@pytest.fixture
def replay(driver, tmp_path):
    def traced(records, *options):
        path = tmp_path / "records"
        path.write_text("\n".join(records))
        with Target(driver, "bridge") as target:
            return trace(target, str(path), *options)

    return traced


LOAD = "[vm] LoadVar tensor pc=17 var=2 shape=[3, 4]"
NUMBER = "[vm] StoreVar value pc=18 var=35 value=Num(1.5)"
VALUE = "[vm] StoreVar value pc=19 var=3 value=GpuTensor(GpuTensorHandle { shape: [1, 2], id: 7 })"
STORE = "[vm] StoreVar GPU tensor pc=19 var=3 shape=[1, 2]"
CALL = '[vm] CallBuiltin pc=21 name=disp argc=1 stack_len=2 top=Some(String("pc=1 top=é"))'
NEWER_CALL = "[vm] CallBuiltinMulti pc=22 name=tic argc=0 stack_len=0 top=None"
RECORDS = [LOAD, "[vm] instr pc=18 instr=Pop stack_len=1", NUMBER, VALUE, STORE, CALL, NEWER_CALL]
VARS = ["[vm] LoadVar var=2 Tensor shape=[3, 4]", "[vm] StoreVar var=3 GpuTensor shape=[1, 2]"]


def test_the_crate_passes_its_linters_and_tests():
    target = {"CARGO_TARGET_DIR": CACHE / "runmat-crate"}
    cargo(CRATE, "fmt", "--check")
    subprocess.run(["rustfmt", "--check", "--edition=2021", *HERE.glob("*.rs")], check=True)
    cargo(CRATE, "clippy", "--all-targets", "--", "-Dwarnings", **target)
    cargo(CRATE, "test", **target)


@pytest.mark.parametrize(
    ("options", "lines"),
    [
        ([], [CALL, NEWER_CALL]),
        (["-r", "runmat", "-n", "tic"], [NEWER_CALL]),
        (["-v", "index"], [LOAD, STORE]),
        (["-v", "vars"], VARS),
        (["--var", "3"], [VALUE]),
        (["--var", "*"], [NUMBER, VALUE]),
        (["-v", "vars,index", "--var", "3"], [VARS[0], LOAD, VARS[1], VALUE, STORE]),
    ],
)
def test_native_lines(replay, options, lines):
    assert replay(RECORDS, "-f", "native", *options).lines == lines


def test_a_stored_tensor_is_one_event_with_shape_and_value(replay):
    [event] = replay(RECORDS, "-f", "json", "--var", "3").events
    assert (event["runtime"], event["kind"], event["name"]) == ("runmat", "var", "store")
    assert event["attributes"] == {"var": 3, "pc": 19, "value": VALUE.partition("value=")[2]}
    [tensor] = event["tensors"]
    assert (tensor["role"], tensor["shape"], tensor["device"]) == ("out", [1, 2], "gpu")


def test_long_texts_end_in_dots(replay):
    records = [NUMBER + "9" * (2 << 20), CALL + "9" * (2 << 20)]
    assert replay(records, "-f", "native", "-v", "call", "--var", "35").lines == [
        records[0][: 1 << 20] + "...",
        records[1].encode()[:4096].decode() + "...",
    ]


@pytest.mark.parametrize("rank", [1000, 10000])
def test_an_impossible_rank_is_marked(replay, rank):
    [row] = replay([f"[vm] LoadVar tensor pc=1 var=2 shape={[1] * rank}"], "-v", "vars").rows
    assert row["tensors"] == "in:?:?"
    assert "cut" in row["attributes"]


def test_control_characters_stay_text(replay):
    assert replay([CALL + "\x1b[2J\0!"], "-f", "native").lines == [CALL + r"\x1b[2J\0!"]


def test_another_logger_still_gets_its_records(driver, tmp_path):
    (tmp_path / "records").write_text(LOAD)
    command = [driver, "bridge", "print"]
    result = subprocess.run(command, input="records", cwd=tmp_path, text=True, capture_output=True)
    assert result.stderr == LOAD + "\n"
