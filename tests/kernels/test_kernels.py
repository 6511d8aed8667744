"""The core of the product on Debian's older kernels, under QEMU. See `scenario`."""

import json
import re
import shutil
import subprocess
import tarfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import builds
import installs
import pytest
from harness import PROGRAMS, ROOT, TRACER, Trace, build, output
from profiles import line_of, shares, sum_by
from qemu import boot, kernel_image, pack

SERIES = ["6.1", "6.12"]
TWO_THREADS = ROOT / "tests/kernels/two_threads.py"


@pytest.fixture(scope="module")
def initramfs(tmp_path_factory):
    installs.apt("busybox-static")
    root = tmp_path_factory.mktemp("guest") / "root"
    for folder in "bin", "proc", "sys", "dev", "out":
        (root / folder).mkdir(parents=True)
    build(PROGRAMS / "instrumented.c", root / "bin/instrumented")
    build(PROGRAMS / "plug_in.c", root / "bin/plug_in.so", "-shared", "-fPIC")
    build(PROGRAMS / "family.c", root / "bin/family")
    builds.restless(root / "bin")
    shutil.copy(shutil.which("setpriv"), root / "bin/util-setpriv")  # busybox has a lesser one
    build(PROGRAMS / "tensors.c", root / "bin/tensors")
    build(PROGRAMS / "nans.c", root / "bin/nans", "-lm")
    builds.onednn_primitives("2.6", root / "bin/onednn_primitives")
    build(ROOT / "tests/runtimes/blas/static.c", root / "bin/blas_in_span", "-lopenblas")
    build(PROGRAMS / "strange_torch.cpp", root / "bin/strange_torch", "-rdynamic")
    build(PROGRAMS / "bare_code.c", root / "bin/bare_code")
    build(ROOT / "tests/kernels/multiply.c", root / "bin/multiply", "-lopenblas")
    shutil.copy(TWO_THREADS, root / "bin")
    shutil.copy("/usr/bin/python3", root / "bin")
    (library,) = Path("/usr/lib").glob("python3.*/lib-dynload/_ctypes.*")
    shutil.copy(library, root / "bin")
    shutil.copytree(library.parents[1] / "encodings", root / "python/encodings")
    output("strip", "-g", "-o", root / "bin/tensortrace", TRACER)
    shutil.copy(shutil.which("busybox"), root / "bin")
    shutil.copy(ROOT / "tests/kernels/init", root)
    shutil.copy(ROOT / "tests/kernels/scenario", root)
    (root / "bin/sh").symlink_to("busybox")
    needs = subprocess.run(
        ["ldd", *root.glob("bin/*")], capture_output=True, text=True, check=False
    )
    output("cp", "--parents", "-L", *set(re.findall(r"(/\S+) \(0x", needs.stdout)), root)
    return pack(root)


def run_scenarios(series, initramfs):
    """The files that the scenarios left, by name."""
    with tarfile.open(boot(series, initramfs)) as archive:
        return {
            member.name.removeprefix("./"): archive.extractfile(member)
            .read()
            .decode(errors="replace")
            for member in archive
            if member.isfile()
        }


@pytest.fixture(scope="module")
def guests(initramfs):
    for series in SERIES:
        kernel_image(series)  # apt takes one client at a time
    with ThreadPoolExecutor() as pool:
        return {series: pool.submit(run_scenarios, series, initramfs) for series in SERIES}


@pytest.fixture(params=SERIES)
def guest(request, guests):
    files = guests[request.param].result()
    assert files["release"].startswith(request.param + ".")
    return files


def traced(guest, name):
    result = Trace(guest[f"{name}.out"].encode(), guest[f"{name}.err"].splitlines(), 0)
    assert result.lost == 0
    return result


def test_every_program_loads(guest):
    programs = {path.name.split(".")[0] for path in (ROOT / "bpf").glob("*/*.bpf.c")}
    assert "MISSING" not in guest["doctor.out"]
    assert set(re.findall(r"^ok +BPF program tt_(\w+)$", guest["doctor.out"], re.M)) == programs
    has_multi = bool(re.search("^ok +uprobe_multi", guest["doctor.out"], re.M))
    assert has_multi == guest["release"].startswith("6.12")


def test_eight_threads(guest):
    counts = Counter(event["tid"] for event in traced(guest, "threads").events)
    assert list(counts.values()) == 8 * [200]


def test_a_killed_tracer_leaves_the_target_dormant(guest):
    _ready, before, *_, after, _done = guest["killed.answer"].split()
    assert int(before) > int(after) == 0


def test_an_overwritten_library_and_processes_that_end_at_once(guest):
    answer, rows = guest["restless.answer"].splitlines(), traced(guest, "restless").rows
    first, *later = (line for line in answer if line.isdigit())
    assert (first, set(later)) == ("1", {"2"})
    assert "version:1" in [row["attributes"] for row in rows]
    workers = {line.split()[1] for line in answer if line.startswith("worked")}
    assert len(workers & {row["pid"] for row in rows}) == 4


def test_a_command_with_a_library_and_a_child(guest):
    names = [row["name"] for row in traced(guest, "command").rows]
    assert names == ["constructor", "guest", "host", "fc1", "fc1"]
    assert guest["command.status"] == "7\n"


def test_a_tracer_in_a_pid_namespace(guest):
    (row,) = traced(guest, "namespace").rows
    assert row["pid"] == row["tid"] == guest["namespace.answer"].split()[1]


def test_a_child_that_is_not_followed_goes_dormant(guest):
    assert guest["stray.answer"].split()[-4:] == ["0", "done", "done", "done"]
    assert traced(guest, "stray").shown == 2


def test_a_cgroup(guest):
    rows = [row for row in traced(guest, "cgroup").rows if row["name"] != "not examined"]  # sh's
    assert [row["operation"] for row in rows] == ["gap", "exec", "exec"]


def test_the_capabilities_that_are_enough(guest):
    assert guest["rights.sys_admin"].endswith(": 2 events, 0 lost\n")
    has_multi = guest["release"].startswith("6.12")
    assert (": 2 events, 0 lost" if has_multi else "CAP_SYS_ADMIN") in guest["rights.bpf"]


def test_finding_a_nan(guest):
    (row,) = traced(guest, "find").rows
    assert row["name"] == "sqrt"
    assert row["attributes"].startswith("found:nan tensor:out0 count:1 first:[2,1234] ")


def test_values(guest):
    assert traced(guest, "values").lines[2:4] == [
        "TensorBuffer: [[1, 4], [2.5, 5], [3, 6]] shape=(3, 2)",
        "TensorBuffer: [6, 4, 2.5] shape=(3)",
    ]


def test_onednn(guest):
    def problems(lines):
        fields = (
            line.split(",") for line in lines if re.match("onednn_verbose,(exec|create)", line)
        )
        return [(each[1], each[3], each[6], each[9]) for each in fields]

    expected = problems(guest["onednn.expected"].splitlines())
    assert len(expected) > 50
    assert problems(traced(guest, "onednn").lines) == expected


def test_blas_inside_a_span(guest):
    assert [(row["name"], row["tensors"]) for row in traced(guest, "blas").rows] == [
        ("cblas_sgemm", "in:f32:2x4 in:f32:4x3 out:f32:2x3"),
        ("layer", ""),
    ]


def test_a_python_stack(guest):
    (event,) = traced(guest, "python").events
    assert [(frame["function"], frame["line"]) for frame in event["stack"]] == [
        ("load", 3),
        ("<module>", 4),
    ]


def test_an_operation_that_throws(guest):
    assert [(row["operation"], row["name"]) for row in traced(guest, "torch").rows] == [
        ("exec", "aten::is_nonzero"),
        ("exec:failed", "aten::is_nonzero"),
    ]
    assert guest["torch.answer"].split() == ["ready", "caught", "done"]


def sampled(guest, label):
    """The threads of `where`, and the profile."""
    assert "warning" not in guest[f"{label}.err"]
    profile = json.loads(guest[f"{label}.profile"])
    assert profile["lost"] == 0
    return json.loads(guest[f"{label}.where"])["threads"], profile


def is_running(thread, state):
    """The tracer may be using the thread's core."""
    return thread["state"] in (state, "preempted")


def own_shares(profile, key):
    """Of the time that the job did not spend waiting for a core."""
    return shares(sum_by([row for row in profile["rows"] if row["state"] != "preempted"], key))


@pytest.mark.parametrize("label", ["sampled_python", "sampled_in_namespace"])
def test_samples_of_a_running_and_a_sleeping_thread(guest, label):
    spin, sleep = (
        line_of(mark, TWO_THREADS).replace(str(TWO_THREADS.parent), "/bin")
        for mark in ("spin", "sleep")
    )
    (main, other), profile = sampled(guest, label)
    assert main["pid"] == main["tid"] == other["pid"] != other["tid"]
    assert is_running(main, "python")
    assert [frame["function"] for frame in main["stack"]] == ["spin", "<module>"]
    assert (other["state"], other["wait"], other["line"]) == ("blocked", "sleep", sleep)
    assert "nanosleep" in other["native"][0]
    assert main["native"][-1] == other["native"][-1] == "_PyEval_EvalFrameDefault"

    assert own_shares(profile, lambda row: (row["state"], row.get("line")))["python", spin] > 0.9
    running, sleeping = profile["threads"]
    assert (running["tid"], sleeping["tid"]) == (main["tid"], other["tid"])
    assert (running["states"]["blocked"], running["background"]) == (0, False)
    assert (sleeping["states"]["blocked"], sleeping["background"]) == (sleeping["wall_ns"], True)


def test_native_frames_of_a_running_thread(guest):
    (thread,), profile = sampled(guest, "assembly")
    native = thread["native"]
    assert is_running(thread, "native")
    assert native[0] == "kernel"
    assert native[native.index("outer") + 1] == "main"
    assert own_shares(profile, lambda row: row.get("function")) == {"kernel": 1}


def test_native_frames_of_a_sleeping_thread(guest):
    (thread,), profile = sampled(guest, "deep")
    assert "pause" in thread["native"][0]
    assert thread["native"][1].startswith("recurse")
    assert "main" in thread["native"][-5:]
    assert own_shares(profile, lambda row: row.get("wait")) == {"sleep": 1}


def test_a_profile_probes_the_operation_that_it_samples(guest):
    _, profile = sampled(guest, "sampled_blas")
    row = max(profile["rows"], key=lambda row: row["wall_ns"] * (row["state"] != "preempted"))
    assert (row["state"], row["name"]) == ("operation", "cblas_sgemm")
    assert row["shapes"] == "in:f32:30x50 in:f32:50x40 out:f32:30x40"


@pytest.mark.parametrize("capability", ["bpf", "sys_admin"])
def test_the_capabilities_that_are_enough_for_samples(guest, capability):
    assert re.search(r";\[blocked\] \d+$", guest[f"sampled_rights.{capability}"], re.M)


def test_debians_limit_on_perf_events_is_named(guest):
    assert "CAP_SYS_ADMIN, where kernel.perf_event_paranoid" in guest["sampled_rights.paranoid"]
