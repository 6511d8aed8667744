"""The bridge on the real RunMat VM, against its own debug flags. `make test-runmat` runs this."""

import os
import re
import subprocess

import pytest
from harness import Target, trace
from installs import apt
from test_runmat import HERE, build_driver

SCRIPT = HERE / "script.m"
CRATES = ["runmat-accelerate", "runmat-hir", "runmat-parser"]

# The fewest features with which each builds.
VERSIONS = {
    "vm_0_4": [
        *(f'{crate} = "=0.4.5"' for crate in CRATES),
        'runmat-vm.version = "=0.4.5"',
        "runmat-vm.default-features = false",
        'runmat-vm.features = ["runmat-runtime", "native-accel"]',
    ],
    "vm_0_6": [f'{crate} = "=0.6.2"' for crate in [*CRATES, "runmat-mir", "runmat-vm"]],
}

VARS, INDEX, STACK = ({f"RUNMAT_DEBUG_{name}": "1"} for name in ("VARS", "INDEX", "STACK"))


def watching(var):
    return {"RUNMAT_DEBUG_STORE_VAR": var}


@pytest.fixture(scope="module", params=VERSIONS)
def driver(request):
    apt("libhdf5-dev")
    return build_driver(request.param, [*VERSIONS[request.param], 'futures = "0.3"'])


def own_lines(driver, flags):
    """Without the bridge. The flags also log each instruction and some internals."""
    options = {"text": True, "capture_output": True, "env": {**os.environ, **flags}}
    result = subprocess.run([driver, "print"], input=str(SCRIPT), check=True, **options)
    return re.findall(r"^\[vm\] (?:LoadVar|StoreVar|CallBuiltin).*", result.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    ("options", "flags", "sample"),
    [
        (["-v", "vars"], VARS, "GpuTensor shape=[3, 4]"),
        (["-v", "index"], INDEX, "tensor pc="),
        (["-v", "stack"], STACK, "name=sum argc=1"),
        (["--var", "1"], watching("1"), "var=1 value="),
        (["--var", "*"], watching("*"), "value=Num("),
        (
            ["-v", "vars,index,stack", "--var", "*"],
            VARS | INDEX | STACK | watching("*"),
            "[2, 3, 2]",
        ),
    ],
)
def test_the_lines_are_those_of_the_vms_own_flags(driver, options, flags, sample):
    expected = own_lines(driver, flags)
    assert any(sample in line for line in expected)
    with Target(driver, "bridge") as target:
        assert trace(target, str(SCRIPT), "-f", "native", *options).lines == expected


def test_a_tracer_may_attach_after_the_vm_has_run(driver):
    with Target(driver, "bridge") as target:
        target.ask(str(SCRIPT))
        result = trace(target, str(SCRIPT), "-f", "native", "-v", "index")
    assert result.lines == own_lines(driver, INDEX)
