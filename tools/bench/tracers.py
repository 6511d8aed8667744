"""What several benchmarks need to know of a running tracer."""

import ctypes
import re
import time
from pathlib import Path
from typing import Any

QUIET_SECONDS = 0.12  # a little longer than a tracer leaves its ring unread


def cpu_ticks(pid: int) -> int:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12])


def cpu_seconds(pid: int) -> float:
    """To the nanosecond, and with the threads that have ended."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value)


def wait_until_idle(pid: int) -> None:
    """So that a tracer's backlog is not charged to whatever is measured next."""
    before = None
    while before != (before := cpu_ticks(pid)):
        time.sleep(QUIET_SECONDS)


def peak_mib(pid: int) -> float:
    """The most memory that it has had resident, mapped libraries included, less its BPF maps."""
    (peak,) = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    mappings = Path(f"/proc/{pid}/smaps").read_text()
    maps = re.findall(r"anon_inode:bpf-map\n.*?^Rss:\s+(\d+)", mappings, re.M | re.S)
    return (int(peak) - sum(map(int, maps))) / 1024


def stop_whole(tracer: Any) -> int:
    """How many events it showed. A figure does not count if any were lost."""
    result = tracer.stop()
    assert (result.status, result.lost) == (0, 0), result.messages
    return int(result.shown)
