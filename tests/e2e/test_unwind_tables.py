"""Unwind tables that were made to exhaust the tracer's memory."""

import pytest
from harness import PROGRAMS, Target, build
from profiles import thread_once

LINKS = pytest.mark.parametrize("link", [[], ["-Wl,--no-eh-frame-hdr"]], ids=["index", "no index"])


def repeated(count, directive):
    return rf".rept {count}\n{directive}\n.endr"


def is_unwound(tmp_path, rules, link):
    """A return address counts as a frame only if its function's rules can be used."""
    program = build(PROGRAMS / "costly_rules.c", tmp_path / "job", f'-DRULES="{rules}"', *link)
    with Target(program) as job:
        native = thread_once(job, lambda thread: thread.get("wait") == "sleep")["native"]
    assert "pause" in native[0]
    return "main" in native


@LINKS
@pytest.mark.parametrize(
    ("at_the_limit", "beyond"),
    [
        (".cfi_offset 255, 8", ".cfi_offset 256, 8"),
        (".cfi_undefined 255", ".cfi_undefined 30000000"),
        (repeated(64, ".cfi_remember_state"), repeated(65, ".cfi_remember_state")),
        (repeated(100_000, ".cfi_undefined 3"), repeated(140_000, ".cfi_undefined 3")),
    ],
    ids=["register", "huge register", "states", "length"],
)
def test_rules_beyond_a_limit_are_not_used(tmp_path, link, at_the_limit, beyond):
    assert is_unwound(tmp_path, at_the_limit, link)
    assert not is_unwound(tmp_path, beyond, link)
