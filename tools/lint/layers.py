"""Usage: layers.py FILE...

Checks the architecture of user/ and bpf/: a folder includes only those above it, and no generic
file names a runtime or spells out an attribute's key. Other files are passed over."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# docs/development/architecture.md says what each holds.
LAYERS = [
    "base",
    "event",
    "target",
    "arch",
    "kernel",
    "decode",
    "runtimes",
    "context",
    "sampling",
    "stages",
    "capture",
    "analysis",
    "output",
    "session",
    "cli",
]
HEADER_READER = "probes"  # it has a runtime's place, and serves them all
GENERIC_BPF = {"common", "tracer", HEADER_READER}
BUILT_ON = {"c10d": "torch", "inductor": "torch"}  # these describe its tensors with its code
OTHER_NAMES = ["dnnl", "aten::", "accelerate", "cupti", "tflite"]
ALLOWED = "ONEDNN_VERBOSE"  # -v takes its grammar
BARE_KEY = re.compile(r'\bevent_(add_\w+|text|int|amount|attribute|remove_attribute)\([^,()]+, "\w')


def runtimes() -> set[str]:
    return {folder.name for folder in Path("user/runtimes").iterdir()} - {HEADER_READER}


def runtime_of(path: Path) -> str | None:
    """None for a generic file."""
    folder = path.parent.name
    return folder if folder in runtimes() else None


def may_include(path: Path, included: str) -> bool:
    folder, *rest = included.split("/")
    if not rest:  # generated
        return not (path.parent / included).exists()
    own_folders = {path.parent.name, BUILT_ON.get(path.parent.name)}
    if folder == "runtimes":
        return path.parent.parent == Path("user/runtimes") and rest[0] in own_folders
    if folder not in LAYERS:
        return folder in GENERIC_BPF or (folder in own_folders and bool(runtime_of(path)))
    own = path.parts[1] if path.parent.name != "user" else LAYERS[-1]
    return path.parts[0] == "user" and own in LAYERS[LAYERS.index(folder) :]


def faults(path: Path) -> Iterator[tuple[int, str]]:
    names = re.compile("|".join([*runtimes(), *OTHER_NAMES]), re.IGNORECASE)
    for number, line in enumerate(path.read_text().splitlines(), 1):
        include = re.match(r'\s*#\s*include\s*"(.*)"', line)
        if include and not may_include(path, include[1]):
            yield number, f"may not include {include[1]}"
        if runtime_of(path):
            continue
        if name := names.search(line.replace(ALLOWED, "")):
            yield number, f"a generic file names a runtime: {name[0]}"
        if BARE_KEY.search(line):
            yield number, "give this attribute's key a name in user/event/keys.h"


def main() -> int:
    paths = [path for path in map(Path, sys.argv[1:]) if path.parts[0] in ("user", "bpf")]
    found = [f"{path}:{number}: {fault}" for path in paths for number, fault in faults(path)]
    print(*found, sep="\n", end="\n" if found else "", file=sys.stderr)
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
