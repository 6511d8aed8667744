"""Other tracers on the span of probe_costs.c. Each has buffers as large as tensortrace's ring."""

import re
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import installs
from harness import PATIENCE, Lines, Target, build, wait_until

SOURCES = Path(__file__).parent
MATMUL = 1 << 14


class Daemon:
    """A process that is asked to end, so that it flushes its output and ends its own children. Its
    messages are shown only if it fails."""

    def __init__(self, *command: object):
        self.process = subprocess.Popen([*map(str, command)], stderr=subprocess.PIPE, text=True)
        self.messages = Lines(self.process.stderr)
        self.pid = self.process.pid

    def __enter__(self) -> "Daemon":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.send_signal(signal.SIGINT)
        self.process.wait(PATIENCE)

    def wait_until(self, condition: Callable[[], bool]) -> None:
        wait_until(lambda: self.process.poll() is not None or condition())
        assert self.process.poll() is None, self.messages.until(None)


class Bpftrace:
    def __init__(self, folder: Path):
        self.output = folder / "bpftrace.csv"

    @contextmanager
    def attached(self, target: Any) -> Iterator[int]:
        """Gives its pid."""
        command = "env", "BPFTRACE_PERF_RB_PAGES=4096", "bpftrace", "-q", "-B", "full"
        with Daemon(*command, "-o", self.output, "-p", target.pid, SOURCES / "span.bt") as daemon:
            daemon.wait_until(lambda: target.ask(f"is_traced {MATMUL}") == ["1"])
            yield daemon.pid

    def shown(self) -> int:
        return self.output.read_text().count(",0,app,4000,fc1,in:2:64x256 out:2:64x256,")


class Lttng:
    """Root's daemon has its sockets at fixed paths and opens a port, so this one, its client and
    its target get a /run, a /dev/shm and a network of their own."""

    def __init__(self, folder: Path):
        installs.apt("liblttng-ust-dev", "liblttng-ctl0", "libpopt0", "libkmod2", "babeltrace2")
        self.tools = installs.unpacked("lttng-tools")
        self.output, self.pid_file = folder / "lttng-trace", folder / "lttng.pid"
        self.home = f"LTTNG_HOME={folder}"
        flags = f"-I{SOURCES}", "-llttng-ust", "-ldl"
        self.program = build(SOURCES / "lttng_costs.c", folder / "lttng_costs", *flags)

    def start_daemon(self) -> Daemon:
        isolate = 'mount -t tmpfs run /run && mount -t tmpfs shm /dev/shm && exec "$@"'
        consumer = next(self.tools.glob("lib/**/lttng-consumerd"))
        return Daemon(
            *("unshare", "--mount", "--net", "sh", "-c", isolate, "sh", "env", self.home),
            *(self.tools / "bin/lttng-sessiond", "--no-kernel", "--consumerd64-path", consumer),
            *("--pidfile", self.pid_file),
        )

    @contextmanager
    def recording(self) -> Iterator[Any]:
        """Gives the target."""
        with self.start_daemon() as daemon:
            beside = "nsenter", "--target", str(daemon.pid), "--mount", "--net", "env", self.home

            def lttng(*words: str, check: bool = True) -> bool:
                command = [*beside, f"{self.tools}/bin/lttng", "--quiet", "--no-sessiond", *words]
                return not subprocess.run(command, check=check, timeout=PATIENCE).returncode

            daemon.wait_until(lambda: self.pid_file.exists() and lttng("list", check=False))
            lttng("create", "bench", f"--output={self.output}")
            lttng("enable-channel", "--userspace", "--subbuf-size=1M", "--num-subbuf=16", "spans")
            lttng("add-context", "--userspace", "--type=vpid", "--type=vtid")
            lttng("enable-event", "--userspace", "--channel=spans", "peer:span")
            lttng("start")
            with Target(*beside, "LTTNG_UST_REGISTER_TIMEOUT=-1", self.program) as target:
                yield target
            lttng("destroy")

    def shown(self) -> int:
        command = ["babeltrace2", str(self.output), "-c", "sink.utils.counter", "-p", "step=+0"]
        return int(re.findall(r"(\d+) Event message", subprocess.check_output(command).decode())[0])
