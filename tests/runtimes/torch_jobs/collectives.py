"""A rank that obeys requests, which rank 0 reads and shares through the store."""

import json
import os
import pickle
import sys

import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("gloo")
RANK, SIZE = dist.get_rank(), dist.get_world_size()
STORE = dist.distributed_c10d._get_default_store()
PAIR = dist.new_group([1, 2])
torch.manual_seed(0)
layers = nn.Sequential(nn.Linear(600, 600), nn.BatchNorm1d(600), nn.Linear(600, 500))
MODEL = nn.parallel.DistributedDataParallel(layers, bucket_cap_mb=0.5)


def say(text):
    os.write(1, f"{text}\n".encode())


def train():
    for _ in range(3):
        MODEL(torch.ones(4, 600)).sum().backward()


def explicit():
    def pieces(length):
        return [torch.ones(length) for _ in range(SIZE)]

    dist.all_reduce(torch.ones(1000, 37))
    dist.broadcast(torch.ones(5, dtype=torch.int64), 1)
    dist.reduce(torch.ones(7, dtype=torch.float64), 0)
    dist.all_gather(pieces(11), torch.ones(11))
    dist.gather(torch.ones(13), pieces(13) if RANK == 0 else None, 0)
    dist.scatter(torch.ones(17), pieces(17) if RANK == 0 else None, 0)
    dist.all_to_all_single(torch.ones(SIZE * 19), torch.ones(SIZE * 19))
    if RANK == 0:
        dist.send(torch.ones(23), 2)
        dist.isend(torch.ones(29), 1).wait()
    elif RANK == 1:
        dist.recv(torch.ones(29))
    elif RANK == 2:
        dist.recv(torch.ones(23), 0)
    if RANK in (1, 2):
        dist.all_reduce(torch.ones(31), group=PAIR)
    for work in [dist.all_reduce(torch.ones(length), async_op=True) for length in (41, 43)]:
        work.wait()
    dist.barrier()


def composite():
    """Those that gloo carries out as other collectives, or as several. Old versions lack them."""
    dist.all_gather_into_tensor(torch.ones(SIZE * 2), torch.ones(2))
    dist.reduce_scatter(torch.ones(4), [torch.ones(4) for _ in range(SIZE)])
    dist.monitored_barrier()
    dist.all_gather_object([None] * SIZE, "text")
    dist.barrier()


def everything():
    train()
    explicit()


def recorded():
    """What the flight recorder has. Lines are short, as the ranks share a pipe."""
    dump = torch._C._distributed_c10d._dump_fr_trace(True, False, False)
    for entry in pickle.loads(dump)["entries"]:
        keys = "profiling_name", "collective_seq_id", "input_sizes", "is_p2p"
        say(json.dumps([RANK, entry["process_group"][0], *(entry[key] for key in keys)]))


def profiled():
    """The same work, as torch.profiler sees it."""
    with torch.profiler.profile(record_shapes=True) as profile:
        everything()
    for event in profile.events():
        if event.name.startswith("gloo:"):
            say(json.dumps([RANK, event.name, event.input_shapes]))


def late():
    """Rank 0 waits for a collective that the others join only at the next request."""
    if RANK == 0:
        late.work = dist.all_reduce(torch.ones(47), async_op=True)


def join():
    if RANK == 0:
        late.work.wait()
    else:
        dist.all_reduce(torch.ones(47))


train()  # DDP arranges its buckets anew after the first step
say(f"ready {RANK} {os.getpid()}")
for number in range(sys.maxsize):
    if RANK == 0:
        STORE.set(f"request {number}", sys.stdin.readline().strip() or "exit")
    if (request := STORE.get(f"request {number}").decode()) == "exit":
        break
    globals()[request]()
    say("done")
