"""Runs commands with a shifted monotonic clock."""

import time
from pathlib import Path

from harness import Target

# In seconds. The clock cannot be set back past its start.
AHEAD, BEHIND = 100000, -int(time.monotonic() / 2)


def shifted(seconds):
    return ["unshare", "--time", f"--monotonic={seconds}", "--fork", "--kill-child"]


class ShiftedTarget(Target):
    def __init__(self, seconds, *command, env=None):
        super().__init__(*shifted(seconds), *command, env=env)

    @property
    def pid(self):
        wrapper = self.process.pid
        return int(Path(f"/proc/{wrapper}/task/{wrapper}/children").read_text())
