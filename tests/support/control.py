"""Looks inside a running tracer."""

import json
import re
import subprocess
from pathlib import Path


def records_read(tracer):
    """How many records of the ring a running tracer has read, from its control block."""
    held = "".join(path.read_text() for path in Path(f"/proc/{tracer.pid}/fdinfo").iterdir())
    for id_ in re.findall(r"^map_id:\s+(\d+)", held, re.M):
        if b"tt_control" in subprocess.check_output(["bpftool", "map", "show", "id", id_]):
            dump = subprocess.check_output(["bpftool", "-j", "map", "dump", "id", id_])
            return json.loads(dump)[0]["formatted"]["value"]["records"]
    raise AssertionError("the tracer has no control block")
