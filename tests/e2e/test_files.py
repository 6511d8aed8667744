"""Files that were linked in unusual ways, changed afterwards, or made to stall the tracer."""

import os
import re
import shutil
import struct

import pytest
from harness import PROGRAMS, Target, Tracer, build, run, trace

HEADER = {"shoff": (40, "Q"), "phnum": (56, "H"), "shnum": (60, "H"), "shstrndx": (62, "H")}
SECTION = {"name": (0, "I"), "address": (16, "Q"), "offset": (24, "Q"), "size": (32, "Q")}
HUGE = 1 << 36


class Elf:
    """A copy of a file, in which fields can be changed."""

    def __init__(self, original, path):
        self.path, self.bytes = shutil.copy(original, path), bytearray(original.read_bytes())

    def place(self, field, section):
        if section is None:
            return HEADER[field]
        offset, form = SECTION[field]
        return self.get("shoff") + 64 * self.index(section) + offset, form

    def index(self, section):
        if isinstance(section, int):
            return section
        names = self.bytes[self.get("offset", self.get("shstrndx")) :]
        return next(
            index
            for index in range(self.get("shnum"))
            if names.startswith(section.encode() + b"\0", self.get("name", index))
        )

    def get(self, field, section=None):
        offset, form = self.place(field, section)
        return struct.unpack_from(form, self.bytes, offset)[0]

    def set(self, field, section, value):
        offset, form = self.place(field, section)
        struct.pack_into(form, self.bytes, offset, value)

    def change_probes(self, change):
        """change() takes and gives the addresses of a probe, the base and the semaphore."""
        start = self.get("offset", ".note.stapsdt")
        notes = self.bytes[start : start + self.get("size", ".note.stapsdt")]
        for owner in re.finditer(b"stapsdt\0", notes):
            addresses = struct.unpack_from("3Q", notes, owner.end())
            struct.pack_into("3Q", self.bytes, start + owner.end(), *change(*addresses))

    def save(self):
        self.path.write_bytes(self.bytes)
        return self.path


@pytest.fixture
def elf(instrumented, tmp_path):
    return Elf(instrumented, tmp_path / "changed")


def assert_traceable(program):
    """The request's arguments are evaluated only if the right semaphores were raised."""
    with Target(program) as target:
        result = trace(target, f"arguments {1 << 14}", "-c", "matmul")
    assert ([row["name"] for row in result.rows], result.answer) == (["lazy", "text"], ["3 1"])


@pytest.mark.parametrize("shift", [0x1000, -0x200000])
def test_a_file_that_moved_after_its_notes_were_written(elf, shift):
    elf.change_probes(lambda *addresses: [(address - shift) % 2**64 for address in addresses])
    assert_traceable(elf.save())


def test_notes_with_a_base_of_zero(elf):
    elf.change_probes(lambda address, _, semaphore: (address, 0, semaphore))
    assert_traceable(elf.save())


@pytest.mark.parametrize("field", ["address", "name"])
def test_a_base_section_at_zero_or_missing(elf, field):
    elf.set(field, ".stapsdt.base", 0)
    assert_traceable(elf.save())


def test_notes_that_point_elsewhere_are_refused(elf):
    elf.change_probes(lambda address, base, semaphore: (address, base + 3, semaphore))
    with Target(elf.save()) as target:
        result = run("-p", target.pid)
        assert result.returncode == 1 and "notes do not match its code" in result.stderr
        assert target.ask("gates") == ["0"]


@pytest.mark.parametrize(
    "flags",
    [
        "-no-pie -fno-pie",
        "-static",
        "-static-pie",
        "-fuse-ld=lld -Wl,--gc-sections",
        "-fuse-ld=lld -no-pie -fno-pie -Wl,--no-rosegment",
        "-fuse-ld=gold",
        "-s -rdynamic",
    ],
)
def test_an_adapter_and_probes_in_one_file(tmp_path, flags):
    program = build(PROGRAMS / "leaves.c", tmp_path / "job", *flags.split())
    with Target(program) as target, Tracer(target) as tracer:
        assert target.ask("adapter 1") == target.ask("compiled 1") == ["0"]
        rows = tracer.stop().rows
    assert [row["name"] for row in rows] == ["cblas_sgemm", "cblas_dgemm", "leaf"]


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("my models/run 1 ", "my models/run 1"),
        ("x/job (deleted)", "x/job (deleted)"),
        ("=a,\033[2J/b\rtensortrace: 0 events", r"=a,\x1b[2J/b\x0dtensortrace: 0 events"),
        ("line\nfeed/\udcff", r"feed/\xff"),
    ],
    ids=["spaces", "deleted", "escapes", "bytes"],
)
def test_awkward_paths(instrumented, tmp_path, name, shown):
    program = tmp_path / name
    program.parent.mkdir()
    assert_traceable(shutil.copy(instrumented, program))
    with Target(program) as target:
        listings = [run("list", "-p", target.pid).stdout, run("list", program).stdout]
    for listing in listings:
        assert shown in listing.splitlines()[1] and len(listing.splitlines()) == 5
    assert run("-o", tmp_path / "the output", "--", program, input="example 2\n").returncode == 0
    assert (tmp_path / "the output").read_text().count(",fc1,") == 2


def many_sections(elf):
    elf.set("size", 0, HUGE // 128)
    elf.set("shnum", None, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda elf: elf.set("phnum", None, 60000), "1024 segments"),
        (many_sections, "65279 sections"),
        (lambda elf: elf.set("size", ".shstrtab", HUGE // 2), "16 MiB of section names"),
        (lambda elf: elf.set("size", ".rela.dyn", HUGE // 2), "256 MiB of relocations"),
        (lambda elf: elf.set("size", ".rodata", HUGE // 2), "4 GiB of constants"),
        (lambda elf: elf.set("size", ".note.stapsdt", HUGE // 2), "16 MiB"),
    ],
)
def test_a_sparse_file_beyond_a_limit_is_refused(elf, change, message):
    change(elf)
    os.truncate(elf.save(), HUGE)
    result = run("list", elf.path)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.splitlines()[0].endswith(f"it has more than {message}")


def test_a_target_whose_file_is_beyond_a_limit_is_told_of(elf):
    elf.set("size", ".shstrtab", HUGE)
    with Target(elf.save()) as target:
        result = run("-p", target.pid)
    assert result.returncode == 1 and f"{elf.path} is not examined" in result.stderr
