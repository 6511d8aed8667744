"""Calls a real NCCL on communicators that it builds itself, as making one takes a GPU.

Its arguments are the library, and the offsets of a communicator's fields as JSON. A request is a
Python expression, whose value is printed.
"""

import ctypes
import json
import sys

nccl, OFFSETS = ctypes.CDLL(sys.argv[1]), json.loads(sys.argv[2])
MAGIC = 0x0280028002800280
kept = []


def zeros(size):
    kept.append(ctypes.create_string_buffer(size))
    return ctypes.addressof(kept[-1])


def communicator(group, rank, size):
    """Has just enough for NCCL to log a call, which then fails at its first use of CUDA."""
    address = zeros(4 << 20)
    words = {"commHash": group, "startMagic": MAGIC, "endMagic": MAGIC}
    for table in "abortFlag", "tasks.peers", "rankToNode", "rankToLocalRank":
        words[table] = zeros(4096)
    ints = {"rank": rank, "nRanks": size, "config.blocking": 1, "nNodes": 1, "maxLocalRanks": size}
    for kind, fields in (ctypes.c_uint64, words), (ctypes.c_int, ints):
        for field in fields.keys() & OFFSETS.keys():
            kind.from_address(address + OFFSETS[field]).value = fields[field]
    return address


def call(name, *arguments):
    return nccl[name](*map(ctypes.c_uint64, arguments))


def get(name, *arguments):
    value = ctypes.c_int()
    assert call(name, *arguments, ctypes.addressof(value)) == 0
    return value.value


def load(library):
    return bool(ctypes.CDLL(library))


print("ready", flush=True)
for request in sys.stdin:
    print(json.dumps(eval(request)), "done", sep="\n", flush=True)
