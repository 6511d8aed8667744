"""Looks inside a running tracer."""

import json
import re
from pathlib import Path

from harness import output


def bpftool(*arguments):
    return json.loads(output("bpftool", "-j", *arguments))


def held(tracer, kind):
    """The BPF objects that it has open; the kind is "prog", "map" or "link"."""
    texts = "".join(path.read_text() for path in Path(f"/proc/{tracer.pid}/fdinfo").iterdir())
    ids = set(re.findall(rf"^{kind}_id:\s+(\d+)", texts, re.M))
    return [bpftool(kind, "show", "id", id_) for id_ in ids]


def control_block(tracer):
    (id_,) = (each["id"] for each in held(tracer, "map") if each.get("name") == "tt_control")
    return bpftool("map", "dump", "id", id_)[0]["formatted"]["value"]


def records_read(tracer):
    return control_block(tracer)["records"]
