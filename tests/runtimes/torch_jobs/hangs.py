"""A rank that runs the requests in its own FIFO, so a rank that is sent none does not come.
Rank 1 has the flight recorder off, and the others have a small one."""

import json
import os
import pickle
import sys
import time
import warnings

import torch
import torch.distributed as dist

warnings.simplefilter("ignore")
os.environ["TORCH_FR_BUFFER_SIZE"] = "0" if os.environ["RANK"] == "1" else "20"
dist.init_process_group("gloo")
RANK, SIZE = dist.get_rank(), dist.get_world_size()
LOW, HIGH, ENDS = (dist.new_group(ranks) for ranks in ([0, 1], [1, 2], [0, 2]))
MODEL = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(30, 20))


def say(text):
    os.write(1, f"{text}\n".encode())


def reduce(length=1000, group=None):
    dist.all_reduce(torch.ones(length), group=group)  # line: reduce


def broadcast(group=None):
    dist.broadcast(torch.ones(5, dtype=torch.int64), 0, group=group)  # line: broadcast


def train():
    MODEL(torch.ones(4, 30)).sum().backward()  # line: train


def run_until(path):
    """All stop after the same collective."""
    stop = torch.zeros(1)
    while not stop:
        time.sleep(0.05 * (RANK == 2))
        stop += os.path.exists(path)
        dist.all_reduce(stop)


def pass_on():
    """A send and a receive have no number."""
    if RANK == 0:
        dist.send(torch.ones(3), 1)
    elif RANK == 1:
        dist.recv(torch.ones(3), 0)


def every_kind():
    def pieces(length):
        return [torch.ones(length) for _ in range(SIZE)]

    later = {"async_op": True}
    works = [
        dist.all_reduce(torch.ones(2, 1, 3, 1, 5, 7), **later),
        dist.broadcast(torch.ones(5, dtype=torch.int64), 2, **later),
        dist.reduce(torch.ones(7, dtype=torch.float64), 1, **later),
        dist.all_gather(pieces(11), torch.ones(11), **later),
        dist.gather(torch.ones(13), pieces(13) if RANK == 1 else None, 1, **later),
        dist.scatter(torch.ones(17), pieces(17) if RANK == 1 else None, 1, **later),
        dist.all_to_all_single(torch.ones(SIZE * 19), torch.ones(SIZE * 19), **later),
        dist.all_reduce(torch.ones(3).to_sparse(), **later),
        dist.all_reduce_coalesced([torch.ones(2), torch.ones(3)], **later),
        dist.all_gather_coalesced([[each] for each in pieces(4)], [torch.ones(4)], **later),
        dist.barrier(**later),
    ]
    pass_on()
    say("begun")
    for work in works:
        work.wait()


def recorded(backend=None):
    """The number and name of each collective of the default group, or of another backend."""
    options = {"backend": backend} if backend else {}
    entries = pickle.loads(torch._C._distributed_c10d._dump_fr_trace(**options))["entries"]
    entries = [each for each in entries if backend or each["process_group"][0] == "0"]
    say(
        json.dumps(
            [[e["collective_seq_id"], e["profiling_name"]] for e in entries if not e["is_p2p"]]
        )
    )


def add_backend():
    """Like NCCL, this one is known only from its own ring in the flight recorder."""
    global OTHER

    class Other(torch._C._distributed_c10d.Backend):
        def __init__(self, store, rank, size, timeout):
            super().__init__(rank, size)
            self.gloo = dist.ProcessGroupGloo(store, rank, size, timeout)
            made.append(self)

        def getBackendName(self):
            return "other"

        def allreduce(self, *arguments):
            return self.gloo.allreduce(*arguments)

    made = []
    dist.Backend.register_backend("other", Other, devices=["cpu"])
    OTHER = dist.new_group([0, 2], backend="other")


def leave():
    """A child keeps the sockets open, or gloo would notice."""
    if not os.fork():
        say(f"child {os.getpid()}")
        requests.read()
    os._exit(0)


with open(f"{sys.argv[1]}/{RANK}") as requests:
    say(f"ready {RANK} {os.getpid()}")
    for request in requests:  # line: idle
        exec(request)
        say("done")
