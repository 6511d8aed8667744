"""The NCCL libraries that PyTorch's wheels bring, and a job that calls one."""

import functools
import json
import re
import subprocess

import cuda_sdk
import installs
import pytorch
from harness import ROOT, Target

BUILDS = {"2.20.5": pytorch.pypi_2_4, "2.32.3": pytorch.pypi}
FIELDS = ["commHash", "rank", "nRanks", "startMagic", "endMagic", "abortFlag", "config.blocking"]
FIELDS += ["tasks.peers", "rankToNode", "rankToLocalRank", "nNodes", "maxLocalRanks"]


def library(version):
    python, _ = BUILDS[version]()
    return next(python.parents[1].glob("lib/*/site-packages/nvidia/nccl/lib/libnccl.so.2"))


@functools.cache
def offsets(version):
    """Of the fields that this version's communicator has, by its DWARF."""
    installs.apt("gdb")
    command = ["gdb", "-nx", "-batch", library(version)]
    for field in FIELDS:
        command += ["-ex", f'printf "{field} %d\\n", &((struct ncclComm *)0)->{field}']
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return {field: int(at) for field, at in re.findall(r"(\S+) (\d+)$", printed, re.M)}


@functools.cache
def parameters(version):
    """The names of each function's parameters, by its header."""
    header = (library(version).parents[1] / "include/nccl.h").read_text()
    found = re.findall(r"^ncclResult_t +(nccl\w+)\(([^)]*)\);", header, re.M)
    return {name: re.findall(r"(\w+)(?:,|$)", listed) for name, listed in found}


class Job(Target):
    def __init__(self, version, path=None, driver=True):
        env = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "COLL", "CUDA_VISIBLE_DEVICES": ""}
        arguments = path or library(version), json.dumps(offsets(version))
        super().__init__(
            "/usr/bin/python3", ROOT / "tests/runtimes/nccl/job.py", *arguments, env=env
        )
        self.version, self.log = version, []
        if driver:
            self.load_driver()

    def load_driver(self):
        self.value(f"load('{cuda_sdk.install().driver}')")

    def value(self, expression):
        *self.log, value = self.ask(expression)
        return json.loads(value)

    def request(self, function, **given):
        """For a call whose other arguments are 0."""
        given |= dict.fromkeys(["sendcount", "recvcount"], given.get("count", 0))
        arguments = [given.get(name, 0) for name in parameters(self.version)[function]]
        return f"call('{function}', *{arguments})"

    def call(self, function, **given):
        return self.value(self.request(function, **given))
