"""The unit from the package, under systemd on Debian 12's own kernel. See `scenario`."""

import re
import shutil
import subprocess
from pathlib import Path

import qemu
from harness import PROGRAMS, build, output
from trees import entering

JOB = """[Service]
User=nobody
ExecStart=/opt/job
StandardInput=file:/run/requests
StandardOutput=null
Restart=on-failure
"""
SCENARIO = """[Service]
ExecStart=/opt/scenario
StandardOutput=file:/dev/ttyS1
[Unit]
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate
"""


def test_systemd_finds_no_fault(debian):
    command = [*entering(debian), "systemd-analyze", "verify", "--man=no"]
    assert output(*command, "tensortrace-metrics@job.service", stderr=subprocess.STDOUT) == ""


def test_the_metrics_follow_their_service(debian):
    build(PROGRAMS / "instrumented.c", debian / "opt/job")
    shutil.copy(Path(__file__).with_name("scenario"), debian / "opt")
    (debian / "etc/systemd/system/job.service").write_text(JOB)
    (debian / "etc/systemd/system/scenario.service").write_text(SCENARIO)
    for unused in "share/doc", "lib/python3.11", "lib/x86_64-linux-gnu/gconv":
        shutil.rmtree(debian / "usr" / unused)

    options = "rdinit=/lib/systemd/systemd systemd.unit=scenario.service"
    said = qemu.boot("6.1", qemu.pack(debian), options).read_text()
    print(said)
    seen = dict(re.findall(r"^= (.*?): (.*)", said, re.M))
    assert seen["started with the job"] == "fc1"
    assert int(seen["user"]) != 0
    assert "outer" in seen["after a crash"].split()
    assert seen["after a stop"] == "inactive"
    assert seen["with settings"] == "outer"
