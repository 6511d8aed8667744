"""The header, cross-compiled. Nothing here runs on arm64."""

import re

import installs
import pytest
from dialects import DIALECTS, check_strictly
from harness import PROGRAMS, build, output

FOUR = "8@x0 8@x1 8@x2 8@x3"
PROBES = {"records": f"{FOUR} 8@x4", "span": FOUR, "message": FOUR, "gates": ""}
COMPILERS = ["aarch64-linux-gnu-gcc", "clang --target=aarch64-linux-gnu"]
NOTE = (
    r"Provider: tensortrace\s+Name: (\w+)\s+"
    r"Location: (\w+), Base: (\w+), Semaphore: (\w+)\s+Arguments: ?(.*)"
)


@pytest.fixture(scope="module", autouse=True)
def _cross_compilers():
    installs.apt("g++-aarch64-linux-gnu", "libc6-dev-arm64-cross")


def tool(name, *arguments):
    return output(f"aarch64-linux-gnu-{name}", *arguments)


@pytest.mark.parametrize("kind", [[], ["-shared", "-fPIC"]])
@pytest.mark.parametrize("compiler", COMPILERS)
def test_notes_point_at_the_probes_and_their_semaphores(tmp_path, compiler, kind):
    compiler, *target = compiler.split()
    sources = PROGRAMS / "instrumented.c", tmp_path / "built", PROGRAMS / "plug_in.c"
    built = build(*sources, *target, *kind, compiler=compiler)
    symbols = {
        name: int(address, 16)
        for address, name in re.findall(r"^(\w+) . (\S+)$", tool("nm", built), re.M)
    }

    assert [
        (name, *(int(address, 16) for address in addresses), arguments)
        for name, *addresses, arguments in re.findall(NOTE, tool("readelf", "-n", built))
    ] == [
        (
            name,
            symbols[f"tt_v1_probe_{name}"],
            symbols["_.stapsdt.base"],
            symbols["tt_v1_gates"] + 2 * gate,
            arguments,
        )
        for gate, (name, arguments) in enumerate(PROBES.items())
    ]
    for name in "records", "span", "message":
        code = tool("objdump", f"--disassemble=tt_v1_probe_{name}", "--no-show-raw-insn", built)
        assert re.findall(r"^ +\w+:\t(\w+)", code, re.M) == ["nop", "ret"]


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("dialect", DIALECTS)
def test_strict_dialects(tmp_path, dialect, compiler):
    check_strictly(tmp_path, compiler, dialect)
