"""The CUDA adapter on real NVRTC and the real driver, and the CUPTI bridge.

Without a GPU the driver's calls fail, but only after their probes have seen the arguments. What
needs a call to succeed runs on a stand-in that is compiled against NVIDIA's headers.
"""

import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import builds
import cuda_sdk
import pytest
import pytorch
from harness import ROOT, Target, Tracer, build, make_in, trace, wait_until

HERE = Path(__file__).parent / "cuda"
GIB = 1 << 30
SIZES = [
    {"grid": [128, 2, 3], "block": [4, 5, 6], "shared": 1024, "stream": 2},
    {"grid": [7, 8, 9], "block": [10, 11, 1], "shared": 48, "stream": 2},
]


@pytest.fixture(scope="module")
def cuda(tmp_path_factory):
    sdk, folder = cuda_sdk.install(), tmp_path_factory.mktemp("cuda")
    headers, libraries = sdk.headers, sdk.libraries
    settings = f"CUPTI_INCLUDES={' '.join(sdk.includes)}", f"CUPTI_LIBRARY={sdk.cupti}"
    make_in(folder, *settings, "cupti-bridge")
    return SimpleNamespace(
        headers=headers,
        program=build(HERE / "program.c", folder / "program", *headers, *libraries),
        stand_in=build(HERE / "stand_in.c", folder / "stand_in.so", *headers, "-shared", "-fPIC"),
        injection={"CUDA_INJECTION64_PATH": str(folder / "libtensortrace-cupti.so")},
    )


@pytest.fixture
def real(cuda):
    with Target(cuda.program) as target:
        yield target


@pytest.fixture
def imitated(cuda):
    with Target(cuda.program, env={"LD_PRELOAD": str(cuda.stand_in), **cuda.injection}) as target:
        yield target


def events_of(target, requests, *options):
    """The events, once each status has been checked against what the program received."""
    with Tracer(target, "-f", "json", *options) as tracer:
        statuses = [int(line) for request in requests for line in target.ask(request)]
        result = tracer.stop()
    assert result.lost == 0 and len(result.messages) == 2, result.messages
    assert [event["attributes"].get("status", 0) for event in result.events] == statuses
    assert [event["status"] != "ok" for event in result.events] == list(map(bool, statuses))
    return result.events


def sizes_of(launch):
    return {key: launch["attributes"][key] for key in SIZES[0]}


def test_nvrtc_compiles(real):
    good, broken = events_of(real, ["compile", "compile 1"], "-v", "dump-cc")
    assert (good["kind"], good["name"], good["status"]) == ("compile", "saxpy.cu", "ok")
    assert good["attributes"]["options"] == "--gpu-architecture=compute_80 -DWIDTH=8"
    assert (broken["name"], broken["status"]) == ("broken.cu", "failed")
    line = trace(real, "compile", "-v", "compile", "-f", "native").lines[0]
    assert re.fullmatch(r"\d+\.\d\d:cc: saxpy\.cu cpu: \d+\.\d{3} m?s", line)


def source_of(lines):
    return "".join(f"__device__ int f{i}(int x) {{ return x + 1; }}\n" for i in range(lines))


def test_the_source_of_a_compile_comes_with_values(real):
    with Tracer(real, "-v", "compile", "-f", "json", "--values") as tracer:
        for count in 300, 2, 30000:
            real.ask(f"lines {count}")
        several_pages, short, huge = tracer.stop().events
    assert several_pages["attributes"]["source"] == source_of(300) and "cut" not in several_pages
    assert short["attributes"]["source"] == source_of(2)
    kept = huge["attributes"]["source"]
    assert huge["cut"] and len(kept) >= 1 << 20 and source_of(30000).startswith(kept)
    lines = trace(real, "lines 2", "-v", "compile", "-f", "native", "--values").lines
    assert lines[1:] == ["    " + line for line in source_of(2).splitlines()]
    [plain] = trace(real, "lines 2", "-v", "compile", "-f", "json").events
    assert "cut" not in plain and set(plain["attributes"]) == {"call"}


def test_native_lines_have_the_processor_time_of_all_threads(real):
    """A reading may lag by one tick of at most 10 ms for each of the two threads."""
    real.ask("lines 2")  # leaves the time of a thread that has ended
    result = trace(real, "lines 3000", "-v", "compile", "-f", "native")
    before, after = map(float, result.answer[0].split())
    total, took, milli = re.fullmatch(
        r"(\S+):cc: long.cu cpu: (\S+) (m?)s", result.lines[0]
    ).groups()
    assert float(total) == pytest.approx(after, abs=0.03)
    assert float(took) / (1000 if milli else 1) == pytest.approx(after - before, abs=0.03)


def test_the_drivers_memory_calls(real):
    events = events_of(real, ["memory"], "-v", "dump-gc")
    keys = ("call", "bytes", "from", "to")
    assert [(e["name"], e["engine"], *map(e["attributes"].get, keys)) for e in events] == [
        ("alloc", "gpu", "cuMemAlloc_v2", 5 * GIB, None, None),
        ("alloc", "gpu", "cuMemAllocAsync", 2048, None, None),
        ("alloc", "gpu", "cuMemAllocPitch_v2", None, None, None),
        ("alloc", "cpu", "cuMemAllocHost_v2", 77, None, None),
        ("copy", "gpu", "cuMemcpyHtoD_v2", 64, "cpu", "gpu"),
        ("copy", "gpu", "cuMemcpyDtoHAsync_v2", 32, "gpu", "cpu"),
        ("copy", "gpu", "cuMemcpyPeer", 16, "gpu", "gpu"),
        ("free", "gpu", "cuMemFree_v2", None, None, None),
    ]
    assert events[-1]["attributes"]["address"] == 0x1000
    assert not any(event["attributes"].get("live_bytes") for event in events)


def test_the_drivers_launches_and_loads(real):
    requests = ["load", "library", "launch", "by_address 0", "by_address 1", "wild"]
    module, library, *launches, wild = events_of(real, requests, "-v", "2")
    assert (module["name"], library["name"]) == ("kernels.cubin", "cuLibraryLoadData")
    small = {"grid": [1, 1, 1], "block": [32, 1, 1], "shared": 0, "stream": 0}
    assert list(map(sizes_of, launches)) == [*SIZES, small, small]
    assert {(launch["name"], launch["component"]) for launch in launches} == {("0xabc0", "kernel")}
    assert wild["cut"] and "grid" not in wild["attributes"]


def announced(tracer):
    return re.findall(r"[:,] ([a-z]+)", tracer.messages[-1].removeprefix("tensortrace:"))


def test_cuda_is_announced_only_once_the_driver_is_loaded():
    sdk = cuda_sdk.install()
    with pytorch.start("pypi", "loader.py") as job:
        job.ask("torch()")
        assert "libnvrtc" in Path(f"/proc/{job.pid}/maps").read_text()
        with Tracer(job, "-r", "cuda") as tracer:
            assert announced(tracer) == ["cuda"]
        with Tracer(job, "-v", "memory") as tracer:
            assert "torch" in announced(tracer) and "cuda" not in announced(tracer)

            def is_traced():
                job.ask(f"ctypes.CDLL('{sdk.driver}').cuMemFree_v2(4096)")
                return b"cuMemFree_v2" in tracer.written()

            wait_until(is_traced)
        with Tracer(job, "-v", "memory") as tracer:
            assert {"cuda", "torch"} <= set(announced(tracer))


def test_the_running_total(imitated):
    events = events_of(imitated, ["memory"], "-v", "memory")
    totals = [event["attributes"]["live_bytes"] for event in events if event["name"] != "copy"]
    small = 2048 + 3 * 512
    assert totals == [5 * GIB, 5 * GIB + 2048, 5 * GIB + small, 77, small]
    assert events[-1]["attributes"]["bytes"] == 5 * GIB


def test_kernels_have_their_names(imitated):
    with Tracer(imitated, "-f", "json") as tracer:
        for request in ["load", "launch", "library", "launch"]:
            imitated.ask(request)
        events = tracer.stop().events
    assert [event["name"] for event in events] == ["saxpy"] * 2 + ["_Z4gemmPKfS0_Pf"] * 2


def test_the_real_driver_loads_the_bridge_and_runs_on(cuda):
    def initialise(env):
        return subprocess.run(
            [cuda.program], input="init\n", env=env, capture_output=True, text=True, check=True
        )

    bridged = initialise(cuda.injection)
    assert bridged.stdout == initialise({}).stdout
    assert bridged.stderr.startswith("tensortrace: CUPTI cannot report launches: CUPTI_ERROR")


def test_the_bridge_times_kernels_only_while_traced(imitated):
    for request in ["init", "load"]:
        imitated.ask(request)
    assert imitated.ask("sync") == ["0"]
    with Tracer(imitated, "-r", "cupti", "-f", "json") as tracer:
        wait_until(lambda: imitated.ask("sync") == ["1"])
        imitated.ask("launch")
        wait_until(lambda: tracer.written().count(b"saxpy") == 2)
        launches = tracer.stop().events
    assert list(map(sizes_of, launches)) == SIZES
    assert [launch["attributes"]["device_ns"] for launch in launches] == [128_000, 7_000]
    first, second = (launch["attributes"] for launch in launches)
    assert 0 < second["cpu_ns"] < second["process_cpu_ns"] - first["process_cpu_ns"]
    for launch in launches:
        start = launch["attributes"]["device_start_ns"] - launch["time_ns"]
        assert 0 <= start <= launch["duration_ns"] + launch.get("probe_ns", 0)
    wait_until(lambda: imitated.ask("sync") == ["0"])


@pytest.mark.parametrize(
    "source", [ROOT / "tools/cupti/bridge.c", *sorted(HERE.glob("*.c"))], ids=lambda path: path.name
)
def test_sources_pass_the_linter(cuda, source):
    builds.tidy(source, *cuda.headers)
