"""Runs each libFuzzer harness on seeds from real jobs.

By default each makes a fixed number of inputs from a fixed seed. With $FUZZ_SECONDS, each runs for
that long from a random one. Seeds, and any input that fails, stay in pytest's folder.
"""

import functools
import itertools
import json
import os
import random
import re
import shlex
import struct
import subprocess
from pathlib import Path

import captures
import harness
import hung_jobs
import installs
import profiles
import pytest
from fleet import collective
from harness import ROOT, Target, Tracer, build, run, trace, wait_until
from jobs import E2E, JOBS, RUNTIMES, SMALL

FUZZERS = Path(harness.TRACER).parent
EVERYTHING = "-v", "all", "--values=64", "--var", "*", "--find", "nan", "--unfinished"
ENVELOPE = struct.Struct("<48xI2H2B6x")  # size, source, function, type and level
RECORD_OPEN, RECORD_CONTENTS, RECORD_BEGIN = 2, 5, 7
FRAME_COUNT_AT = 68  # in struct tt_sample
LIB = Path("/usr/lib/x86_64-linux-gnu")
NATIVE_RUNTIMES = ["blas", "cuda", "halide", "litert", "onednn", "runmat"]
WITH_LIBRARIES = ["onednn_2", "onednn_3", "halide", "ggml", "litert", "nccl", "onnxruntime"]


def fuzz(folder, fuzzer, seeds, runs, max_size, **env):
    (folder / "corpus").mkdir()
    seeds = {seed for seed in seeds if len(seed) <= max_size}
    assert seeds
    for number, seed in enumerate(sorted(seeds)):
        (folder / f"corpus/seed-{number}").write_bytes(seed)
    seconds = os.environ.get("FUZZ_SECONDS")
    length = (
        [f"-max_total_time={seconds}"] if seconds else ["-seed=1", f"-runs={len(seeds) + runs}"]
    )
    command = [FUZZERS / fuzzer, *length, f"-max_len={max_size}", "-len_control=0", "-timeout=60"]
    command += ["-malloc_limit_mb=512", "-close_fd_mask=2", "corpus"]
    reporting = {"ASAN_OPTIONS": "", "UBSAN_OPTIONS": "print_stacktrace=1"}
    with open(folder / "log", "w") as log:
        status = subprocess.call(command, cwd=folder, env=os.environ | reporting | env, stderr=log)
    settings = [f"{name}={value}" for name, value in env.items()]
    again = shlex.join(map(str, [*settings, command[0], *folder.glob("*-*")]))
    report = (folder / "log").read_text(errors="replace")[-6000:]
    assert status == 0, f"{report}\nTo repeat it: {again}"


def record_job(name, folder):
    target, runtime, requests = JOBS[name](folder)
    options = [*EVERYTHING, *(["-r", runtime] if runtime else []), "-o", folder / "capture"]
    with target, Tracer(target, *options, command=["record"], env={"FUZZ_RING": folder}) as tracer:
        for request in requests:
            target.ask(request)
        result = tracer.stop()
    assert result.status == 0 and result.shown, result.messages
    return folder


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Gives a folder with a job's ring records, the list of their sources, and its capture."""
    return functools.cache(lambda name: record_job(name, tmp_path_factory.mktemp(name)))


def runs_of_records(ring):
    """Records of many forms, each after its span's opening and its contents."""
    runs, opened, ahead, at = {}, {}, b"", 0
    while at < len(ring):
        size, source, function, kind, level = ENVELOPE.unpack_from(ring, at)
        record = ring[at : at + ENVELOPE.size + (size + 7) // 8 * 8]
        at += len(record)
        ahead += record
        if kind == RECORD_OPEN:
            opened[level], ahead = ahead, b""
        elif not RECORD_CONTENTS <= kind < RECORD_BEGIN:
            closes = RECORD_OPEN < kind < RECORD_CONTENTS
            whole = (opened.pop(level, b"") if closes else b"") + ahead
            runs.setdefault((len(whole), source, function), []).append(whole)
            ahead = b""
    alike = [each[:40] for each in runs.values()]
    chosen = [each for row in itertools.zip_longest(*alike) for each in row if each][:400]
    return [*chosen, *(ring[:size] for size in (1000, 4000, 16000))]


@pytest.mark.parametrize("job", JOBS)
def test_records(tmp_path, recording, job):
    folder = recording(job)
    seeds = runs_of_records((folder / "records").read_bytes())
    fuzz(tmp_path, "fuzz_records", seeds, 500, 48 << 10, FUZZ_RING=folder)


@pytest.mark.parametrize("version", ["3.9", "3.10", "3.11", "3.14t"])
def test_python_objects(tmp_path, version):
    """These have the three formats of line tables, and each layout of dicts."""
    programs = RUNTIMES / "programs"
    marks = build(programs / "marks.c", tmp_path / "marks.so", "-shared", "-fPIC", "-lopenblas")
    with Target(installs.python(version) / "bin/python", programs / "stacks_job.py", marks) as job:
        trace(job, "mark modules", "--python", env={"FUZZ_RING": tmp_path})
    seed = (tmp_path / "stacks").read_bytes()
    fuzz(tmp_path, "fuzz_python", [seed], 1500, len(seed) + 1024, FUZZ_RING=tmp_path)


def fuzz_samples(folder, job, work, expected):
    """Some sample must have the expected text in its native stack or its module."""
    env = {"FUZZ_RING": folder, "TENSORTRACE_NO_UPROBES": "1"}
    with Tracer(job, "--sample=20", "-f", "json", env=env) as tracer:
        work(tracer)
        maps = Path(f"/proc/{job.pid}/maps").read_text()
        assert tracer.stop().status == 0
    ranges = re.findall(r"^(\w+)-(\w+) ..x. (\w+) \S+ \d+ +(/.*)", maps, re.M)
    (folder / "code").write_text("\n".join(map(" ".join, ranges)))
    seed = (folder / "stacks").read_bytes()
    with_a_frame = bytearray(seed)  # even where the job has no Python
    struct.pack_into("I", with_a_frame, ENVELOPE.size + FRAME_COUNT_AT, 1)
    env = {"FUZZ_RING": folder, "FUZZ_EXPECTED": expected}
    fuzz(folder, "fuzz_samples", [seed, bytes(with_a_frame)], 300, len(seed) + 1024, **env)


@pytest.mark.parametrize("code", ["assembly", "deep"])
def test_samples_of_native_code(tmp_path, code):
    expected = {"assembly": "outer", "deep": "recurse"}[code]

    def work(tracer):
        job.send(code)
        wait_until(lambda: expected.encode() in tracer.written())

    with Target(build(E2E / "programs/bare_code.c", tmp_path / "job")) as job:
        fuzz_samples(tmp_path, job, work, expected)


@pytest.mark.parametrize("version", ["3.9", "3.14t"])
def test_samples_of_python(tmp_path, version):
    nap = build(ROOT / "tests/fuzz/nap.c", tmp_path / "nap.so", "-shared", "-fPIC")
    python = installs.python(version) / "bin/python"
    with Target(python, RUNTIMES / "programs/stacks_job.py", nap) as job:
        fuzz_samples(tmp_path, job, lambda _: job.ask("nap modules"), ".blocks.")


def excerpts(frame):
    """Each description as a frame with that one event."""
    for description in frame.descriptions:
        columns = "description", "enclosing", "duration_ns", "start_ns", "id", "pid", "tid"
        yield captures.frame(descriptions=[description], **{column: [0] for column in columns})


def exaggerated(frame, chance):
    """Protocol Buffers has lengths before its numbers, so libFuzzer seldom makes one grow."""

    def extreme(number):
        return chance.choice([number, 0, -1, 2**31, 2**32, 2**62, 2**63 - 1, -(2**63)])

    frame = captures.frame(descriptions=frame.descriptions, description=[0, 0], enclosing=[0, 0])
    for column in frame.duration_ns, frame.start_ns, frame.id, frame.pid, frame.tid:
        column.extend(abs(extreme(1)) % 2**63 for _ in frame.description)
    if chance.random() < 0.3:
        frame.descriptions[0].runtime = chance.choice(NATIVE_RUNTIMES).encode()
    for attribute in frame.descriptions[0].attributes:
        if attribute.HasField("integer"):
            attribute.integer = extreme(attribute.integer)
    for tensor in frame.descriptions[0].tensors:
        if chance.random() < 0.5:
            tensor.shape = captures.packed([extreme(2) for _ in range(chance.randrange(1, 5))])
    return frame


def test_captures(tmp_path, recording):
    seeds, chance = [], random.Random(1)
    for job in JOBS:
        capture = recording(job) / "capture"
        frames = [frame for frame, _ in captures.read(capture)]
        events = [each for frame in frames for each in excerpts(frame)]
        events = chance.sample(events, min(len(events), 40))
        frames += [*events, *(exaggerated(each, chance) for each in events)]
        seeds += [capture.read_bytes(), *(frame.SerializeToString() for frame in frames)]
    fuzz(tmp_path, "fuzz_capture", seeds, 2000, 4096)


def test_captures_with_samples(tmp_path):
    options = "--step", "cblas_dgemm", "-o", tmp_path / "capture"
    with profiles.start() as job:
        trace(job, "mix(8)", *options, command=["record"], env={"FUZZ_RING": tmp_path})
    frames, chance = [frame for frame, _ in captures.read(tmp_path / "capture")], random.Random(1)
    events = {}
    for each in (each for frame in frames for each in excerpts(frame)):
        events.setdefault(each.descriptions[0].kind, []).append(each)
    for kind in captures.SAMPLE, captures.USAGE, captures.STEP, captures.EXEC:
        for each in chance.choices(events[kind], k=40):
            frames += [each, exaggerated(each, chance)]
    ranks = captures.frame_of(
        collective("gloo:all_reduce", end - start, rank, 3, start=seq * 10**9 + start, seq=seq)
        for seq in range(1, 4)
        for rank, (start, end) in enumerate([(0, 10**9), (1, 10**9), (9 * 10**8, 10**9)])
    )
    frames += [ranks] * 10
    fuzz(tmp_path, "fuzz_capture", [frame.SerializeToString() for frame in frames], 1000, 16 << 10)


def test_unwind_rules_and_names(tmp_path):
    bare = E2E / "programs/bare_code.c"
    files = [
        build(bare, tmp_path / "bare", *SMALL),
        build(bare, tmp_path / "no_index", "-Wl,--no-eh-frame-hdr", *SMALL),
        build(bare, tmp_path / "framed", "-fno-omit-frame-pointer", "-mstackrealign", *SMALL),
        build(E2E / "programs/strange_torch.cpp", tmp_path / "torch", "-rdynamic", "-s", *SMALL),
    ]
    fuzz(tmp_path, "fuzz_frames", [file.read_bytes() for file in files], 1000, 64 << 10)


def test_elf_files(tmp_path, recording):
    stand_in = E2E / "programs/strange_torch.cpp", tmp_path / "torch", "-rdynamic", "-DACCESSORS"
    library = E2E / "programs/plug_in.c", tmp_path / "library", "-shared", "-fPIC", "-s"
    files = [build(*stand_in, *SMALL), build(*library, *SMALL), recording("cuda") / "so"]
    fuzz(tmp_path, "fuzz_elf", [file.read_bytes() for file in files], 5000, 64 << 10)


@pytest.mark.parametrize("job", WITH_LIBRARIES)
def test_libraries(tmp_path, recording, job):
    library = (recording(job) / "sources").read_text().splitlines()[-1].split(" ", 2)[2]
    chance = random.Random(1)
    seeds = [chance.randbytes(5 * changes) for changes in range(1, 30)]
    fuzz(tmp_path, "fuzz_library", seeds, 30, 1000, FUZZ_LIBRARY=library)


def functions(path):
    """The machine code of each, in a library whose code is loaded at its offset in the file."""
    table = subprocess.check_output(["nm", "-DS", "--defined-only", path], text=True)
    contents = Path(path).read_bytes()
    for start, size in re.findall(r"^(\w+) (\w+) T ", table, re.M):
        yield contents[int(start, 16) : int(start, 16) + int(size, 16)]


def test_generated_code(tmp_path):
    source = 'extern "C" void kernel(float* in_out_ptr0, const float* in_ptr0, const long ks0) {}'
    wrapper = f"cpp_fused_0 = async_compile.cpp_pybinding(['float*'], r'''\n{source}\n''')\n"
    seeds = [2 * wrapper, f"{source}\n// Python bindings to call kernel():\n"]
    fuzz(tmp_path, "fuzz_generated_code", [seed.encode() for seed in seeds], 5000, 2000)


def test_machine_code(tmp_path):
    seeds = [code for path in ("libc.so.6", "libglib-2.0.so.0") for code in functions(LIB / path)]
    fuzz(tmp_path, "fuzz_code", random.Random(1).sample(seeds, 500), 5000, 1024)


def test_cpp_objects(tmp_path):
    def answers(reader, *words):
        return bytes([reader]) + b"".join(b"\1" + struct.pack(f"{len(w)}Q", *w) for w in words)

    seeds = [
        answers(0, [64, 7, 15], [0x61616161616161]),
        answers(1, [64, 80, 96], [1, 2]),
        answers(2, [64], [64], [64]) + b"\1" + bytes(255),
        answers(3, [8, 8, 1016, 512, 1024, 8, 1024, 1024, 1536, 16], [512], [1024], [7], [1024]),
        answers(4, [0, 64, 64, 64], [4096], [1, 4096, 128, 192], [0, 64, 0, 0]),
    ]
    fuzz(tmp_path, "fuzz_objects", seeds, 5000, 1024)


def test_files_of_where(tmp_path):
    seeds = [json.dumps(job).encode() for job in hung_jobs.examples()]
    fuzz(tmp_path, "fuzz_where", seeds, 5000, 4096)


def test_option_values(tmp_path):
    text = run("--help").stdout + run("diff", "--help").stdout
    manual = (ROOT / "docs/reference/command-line.md").read_text()
    examples = re.findall(r"`-[^` ]+ ([^`]+)`", manual)
    seeds = [word.encode() for word in [*text.split(), *examples, "[::1]:9464"]]
    fuzz(tmp_path, "fuzz_options", seeds, 5000, 256)
