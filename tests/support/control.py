"""Looks inside a running tracer."""

import json
import re
from contextlib import suppress
from pathlib import Path

from harness import output, thread_states


def bpftool(*arguments):
    return json.loads(output("bpftool", "-j", *arguments))


def held_ids(tracer, kind):
    """Of the BPF objects that it has open; the kind is "prog", "map" or "link"."""
    ids = set()
    for path in Path(f"/proc/{tracer.pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            ids.update(map(int, re.findall(rf"^{kind}_id:\s+(\d+)", path.read_text(), re.M)))
    return ids


def held(tracer, kind):
    return [bpftool(kind, "show", "id", id_) for id_ in held_ids(tracer, kind)]


def loaded_ids(kind):
    """Of all on this machine."""
    return {each["id"] for each in bpftool(kind, "show")}


def is_resting(tracer):
    """Its ring is then nearly empty, or the reader would have been woken."""
    return "R" not in thread_states(tracer.pid)


def control_block(tracer):
    (id_,) = (each["id"] for each in held(tracer, "map") if each.get("name") == "tt_control")
    return bpftool("map", "dump", "id", id_)[0]["formatted"]["value"]


def records_read(tracer):
    return control_block(tracer)["records"]
