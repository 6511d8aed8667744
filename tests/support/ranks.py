"""Starts a job of several ranks under torchrun, on loopback."""

import os
import signal
import socket
import subprocess
from contextlib import suppress

import installs
import pytorch
from harness import Lines, Process


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Ranks(Process):
    """Its pid is torchrun's. Each rank must print `ready RANK PID` in one write, and all share
    standard input and output."""

    def __init__(self, build, script, count, *arguments, env=None):
        python, own = pytorch.BUILDS[build]()
        own |= {
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(installs.CACHE / "torch-bytecode"),
            "GLOO_SOCKET_IFNAME": "lo",
            "OMP_NUM_THREADS": "1",
        }
        launch = [python, "-m", "torch.distributed.run", f"--nproc_per_node={count}"]
        launch += ["--master_addr=127.0.0.1", f"--master_port={free_port()}"]
        if build == "debian":  # on Python 3.11 it cannot parse its defaults; there is no rank 9
            launch += ["--redirects=9:1", "--tee=9:1"]
        self.process = subprocess.Popen(
            [str(word) for word in (*launch, pytorch.JOBS / script, *arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, **own, **(env or {})},
        )
        self.lines = Lines(self.process.stdout)
        greetings = [self.lines.until("ready")[-1].split() for _ in range(count)]
        self.pids = [int(pid) for _, _, pid in sorted(greetings, key=lambda words: int(words[1]))]

    def send(self, request):
        self.process.stdin.write(request + "\n")
        self.process.stdin.flush()

    def ask(self, request):
        """What the ranks printed until each had printed `done`."""
        self.send(request)
        return [line for _ in self.pids for line in self.lines.until("done")[:-1]]

    def __exit__(self, *_):
        # Until torchrun has reaped them, the pids are still its ranks'.
        if self.process.poll() is None:
            for pid in self.pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        super().__exit__()
