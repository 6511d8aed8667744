"""The NCCL adapter on NVIDIA's libraries. The references are their headers, DWARF, accessors and
NCCL_DEBUG lines. Without a GPU a call fails, but only after NCCL has checked and logged it."""

import re
import shutil
import subprocess
from contextlib import contextmanager

import nccl
import pytest
import pytorch
from harness import ROOT, Tracer, build, output, run, trace, wait_until

HASH, RANK, SIZE = 0xF123456789ABCDEF, 3, 6
GROUP = {"group": hex(HASH), "group_size": SIZE, "group_rank": RANK}
LOGGED = re.compile(
    r"NCCL INFO (?P<name>\w+): opCount .* count (?P<count>\d+) datatype (?P<type>\d+)"
    r" op (?P<op>\d+) root (?P<root>\d+) comm (?P<comm>\w+) .* stream (?P<stream>\w+)"
)
TYPES = {"Int8": "i8", "Uint8": "u8", "Int32": "i32", "Uint32": "u32", "Int64": "i64"}
TYPES |= {"Uint64": "u64", "Float16": "f16", "Float32": "f32", "Float64": "f64", "Bfloat16": "bf16"}
TYPES |= {"Float8e4m3": "f8_e4m3", "Float8e5m2": "f8_e5m2"}
F32 = 7


@contextmanager
def started(version, path=None, **options):
    with nccl.Job(version, path, **options) as job:
        job.comm = job.value(f"communicator({HASH}, {RANK}, {SIZE})")
        yield job


@pytest.fixture(scope="module", params=nccl.BUILDS)
def job(request):
    with started(request.param) as job:
        yield job


@contextmanager
def tracing(job, *options, notices=0):
    """Gives a list, which then has the events."""
    events = []
    with Tracer(job, "-r", "nccl", "-f", "json", *options) as tracer:
        yield events
        result = tracer.stop()
    assert result.lost == 0 and len(result.messages) == 2 + notices, result.messages
    assert result.messages[0].endswith(f": nccl {job.version}")
    job.messages = result.messages
    events += result.events


def group_of(event):
    return {key: value for key, value in event.get("attributes", {}).items() if key in GROUP}


def buffer_of(event):
    (tensor,) = event["tensors"]
    return tensor["role"], tensor["dtype"], tensor.get("shape"), event["attributes"].get("bytes")


def enumeration(job, name):
    header = (nccl.library(job.version).parents[1] / "include/nccl.h").read_text()
    body = re.search(r"enum \{([^}]*)\} " + name, header)[1]
    return {
        int(number): name for name, number in re.findall(r"^\s*nccl(\w+) *= (\d+),", body, re.M)
    }


def test_every_call_that_moves_data_equals_nccls_log(job):
    parameters = nccl.parameters(job.version)
    functions = [f for f in parameters if {"datatype", "stream"} <= set(parameters[f])]
    assert len(functions) == {"2.20.5": 8, "2.32.3": 20}[job.version]
    accessors = {"group_size": "ncclCommCount", "group_rank": "ncclCommUserRank"}
    assert all(job.value(f"get('{f}', {job.comm})") == GROUP[key] for key, f in accessors.items())
    statuses, logs = [], []
    with tracing(job) as events:
        for i, function in enumerate(functions):
            given = {"count": (1 << 32) + i, "datatype": F32, "op": 2, "root": 5, "peer": 4}
            statuses.append(job.call(function, **given, comm=job.comm, stream=0x7000 + i))
            logs += filter(None, map(LOGGED.search, job.log))
    for function, status, log, event in zip(functions, statuses, logs, events, strict=True):
        name, count = log["name"], int(log["count"])
        count //= 1 if log["type"] == str(F32) else 4  # 2.20.5 logs some calls in bytes
        shape = [SIZE, count] if name in ("ReduceScatter", "AlltoAll") else [count]
        role = "out" if name in ("Recv", "Scatter") else "in"
        size = 4 * count * SIZE ** (len(shape) - 1)
        expected = {**GROUP, "comm": log["comm"], "stream": int(log["stream"], 16), "bytes": size}
        expected |= {key: int(log["root"]) for key in {"root", "peer"} & {*parameters[function]}}
        expected |= {"op": "max"} if log["op"] == "2" else {}
        expected |= {"status": status} if status else {}
        assert (event["name"], event["attributes"]) == (f"nccl{name}", expected)
        assert buffer_of(event) == (role, "f32", shape, size)
        assert (event["kind"], event["component"]) == ("exec", "collective")
        assert event["status"] == ("failed" if status else "ok") and event["duration_ns"] > 0


def test_types_and_operations_are_the_headers(job):
    types = {n: TYPES[name] for n, name in enumeration(job, "ncclDataType_t").items()}
    assert len(types) >= 10
    ops = {n: name.lower() for n, name in enumeration(job, "ncclRedOp_t").items()} | {5: "custom"}
    with tracing(job) as events:
        for number in types:
            job.call("ncclAllReduce", count=3, datatype=number, op=number % 6, comm=job.comm)
    assert [(buffer_of(event), event["attributes"]["op"]) for event in events] == [
        (("in", dtype, [3], 3 * int(re.search(r"\d+", dtype)[0]) // 8), ops[number % 6])
        for number, dtype in types.items()
    ]


def test_a_group_of_calls_on_two_communicators_with_their_lines(job):
    other = job.value("communicator(0xabc, 0, 2)")
    with tracing(job, "--python") as events:
        assert job.call("ncclGroupStart") == 0
        assert job.call("ncclAllReduce", comm=job.comm) == 0  # of nothing, which needs no GPU
        assert job.call("ncclAllGather", comm=other) == 0
        assert job.call("ncclGroupEnd") == 0
        assert job.call("ncclGroupEnd") != 0
    assert [(e["name"], group_of(e), e["status"]) for e in events] == [
        ("ncclAllReduce", GROUP, "ok"),
        ("ncclAllGather", {"group": "0xabc", "group_size": 2, "group_rank": 0}, "ok"),
        ("ncclGroupEnd", {}, "ok"),
        ("ncclGroupEnd", {}, "failed"),
    ]
    lines = (ROOT / "tests/runtimes/nccl/job.py").read_text().splitlines()
    assert all("nccl[name]" in lines[int(e["line"].rpartition(":")[2]) - 1] for e in events)


def test_bad_arguments_leave_out_only_what_they_spoil(job):
    beyond = job.value("communicator(1, 2, 2)")
    with tracing(job) as events:
        job.call("ncclAllReduce", count=2, datatype=F32)
        job.call("ncclReduceScatter", count=2, datatype=F32)
        job.call("ncclAllReduce", count=2, datatype=99, comm=job.comm)
        job.call("ncclAllReduce", count=1 << 62, datatype=F32)
        job.call("ncclAllReduce", count=1 << 63, datatype=F32)
        job.call("ncclAllReduce", datatype=F32, comm=beyond)
    assert [(group_of(event), *buffer_of(event)[1:]) for event in events] == [
        ({}, "f32", [2], 8),
        ({}, "f32", None, None),
        (GROUP, "?", [2], None),
        ({}, "f32", [1 << 62], None),
        ({}, "f32", None, None),
        ({}, "f32", [0], 0),
    ]


def test_selecting_by_name_keeps_every_form_of_the_function(job):
    with tracing(job, "-n", "ncclBroadcast") as events:
        for count, function in enumerate(["ncclBcast", "ncclAllReduce", "ncclBroadcast"]):
            job.call(function, count=count, comm=job.comm)
    assert [event["attributes"]["bytes"] for event in events] == [0, 2]


def test_the_root_of_a_scatter_and_signals():
    with started("2.32.3") as job, tracing(job) as events:
        job.call("ncclScatter", count=5, datatype=F32, root=RANK, comm=job.comm)
        job.call("ncclSignal", peer=1, comm=job.comm, stream=8)
        job.call("ncclWaitSignal", comm=job.comm, stream=9)
    scatter, signal, wait = events
    assert buffer_of(scatter) == ("in", "f32", [SIZE, 5], SIZE * 5 * 4)
    assert signal["attributes"].items() >= {**GROUP, "peer": 1, "stream": 8}.items()
    assert wait["attributes"].items() >= {**GROUP, "stream": 9}.items()


@pytest.fixture
def copy(tmp_path):
    yield tmp_path / "libnccl.so.2"
    shutil.rmtree(tmp_path)  # it is large


def send_with(version, library, notices=0):
    with started(version, library) as job, tracing(job, notices=notices) as events:
        job.call("ncclSend", count=9, datatype=F32, peer=1, comm=job.comm)
    (event,) = events
    assert (event["attributes"]["peer"], event["attributes"]["bytes"]) == (1, 36)
    return group_of(event), job.messages[1]


@pytest.mark.parametrize("version", nccl.BUILDS)
def test_a_stripped_library(copy, version):
    subprocess.run(["strip", "-o", copy, nccl.library(version)], check=True)
    assert send_with(version, copy)[0] == GROUP


def test_what_the_code_does_not_confirm_is_left_out(copy):
    """The job runs neither of the functions that are changed. Their addresses are file offsets."""
    shutil.copyfile(nccl.library("2.20.5"), copy)
    with open(copy, "r+b") as file:
        code = file.read(2 << 20)
        offset = nccl.offsets("2.20.5")["commHash"].to_bytes(4, "little")
        store = b"\x49\x89\x84\x24"  # mov %rax, OFFSET(%r12)
        file.seek(code.index(store + offset) + len(store))
        file.write(bytes(len(offset)))
    group, notice = send_with("2.20.5", copy, notices=1)
    assert group == {"group_size": SIZE, "group_rank": RANK}
    assert "NCCL's calls lack group: cannot find" in notice

    with open(copy, "r+b") as file:
        file.seek(int(re.search(r"(\w+) W ncclCommCount$", output("nm", "-D", copy), re.M)[1], 16))
        file.write(b"\x31\xc0\xc3")  # return 0
    group, notice = send_with("2.20.5", copy, notices=1)
    assert group == {} and "NCCL's calls lack group, group_size and group_rank: " in notice


def test_a_stub_is_not_taken_for_nccl(tmp_path):
    source = tmp_path / "stub.c"
    forwarder = "int (*real_{0})(void *); int {0}(void *first) {{ return real_{0}(first); }}\n"
    source.write_text("".join(map(forwarder.format, ["ncclAllReduce", "ncclGetVersion"])))
    assert "nccl" in run("list", nccl.library("2.20.5")).stdout.splitlines()
    assert "nccl" not in run("list", build(source, tmp_path / "so", "-shared", "-fPIC")).stdout


def test_it_is_left_alone_until_the_driver_is_loaded():
    with started("2.20.5", driver=False) as job, Tracer(job, "--wait") as tracer:
        job.call("ncclAllGather", comm=job.comm)
        job.load_driver()
        wait_until(lambda: job.call("ncclAllReduce", comm=job.comm) or b"ncclA" in tracer.written())
        result = tracer.stop()
    assert result.messages[0].endswith("waiting for a runtime")
    assert b"ncclAllReduce" in result.output and b"ncclAllGather" not in result.output


def test_pytorch_without_a_gpu_does_not_mention_it():
    with pytorch.start("pypi-2.4") as job:
        assert "libnccl" in output("cat", f"/proc/{job.pid}/maps")
        result = trace(job, "0")
    assert "nccl" not in "".join(result.messages + result.lines)
