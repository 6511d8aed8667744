"""Bad input gets one line with the cause and the remedy; `list`, `doctor` and terminals."""

import os
import pty
import re
import shutil
import subprocess
import tempfile
import tty

import pytest
from harness import PROGRAMS, ROOT, TRACER, Target, Tracer, build, run, screen_of

INSTRUMENTED = PROGRAMS / "instrumented.c"


def assert_refused(result, status, *phrases):
    assert (result.returncode, result.stdout) == (status, "")
    (line,) = result.stderr.splitlines()
    assert line.startswith("tensortrace: ")
    for phrase in phrases:
        assert phrase in line


@pytest.mark.parametrize(
    ("arguments", "phrases"),
    [
        ([], ["-p PID", "-- COMMAND"]),
        (["-p", "12abc"], ["--pid", "'12abc'", "digits"]),
        (["-p", "0"], ["out of range"]),
        (["-p", ""], ["no pid"]),
        (["-p", "1", "--", "true"], ["not both"]),
        (["./a.out"], ["'./a.out'", "after --"]),
        (["docter"], ["'docter'", "'doctor'"]),
        (["list"], ["-p PID or a file"]),
        (["-v", "profle"], ["--verbose", "'profle'", "'profile'"]),
        (["-v", "3"], ["unknown word '3'"]),
        (["-v", "profile_e"], ["ambiguous", "profile_exec or profile_externals"]),
        (["-v", "debuginfo"], ["debuginfo=1"]),
        (["-v", "debuginfo=12abc"], ["'12abc'"]),
        (["-v", "warn=1"], ["takes no value"]),
        (["-v", "filter=(conv"], ["'(conv'", "regular expression"]),
        (["-c", "matmull"], ["'matmull'", "'matmul'"]),
        (["-c", "0x12g"], ["'0x12g'", "0x4020"]),
        (["-f", "jason"], ["'jason'", "'json'"]),
        (["--min-time", "5"], ["needs a unit"]),
        (["--min-time", "1,5ms"], ["'1,5ms'", "1.5ms"]),
        (["-d", "12abc"], ["'12abc'", "10s"]),
        (["--count", "12abc"], ["--count", "'12abc'"]),
        (["--count", "-1"], ["'-1'"]),
        (["--buffer", "1K"], ["4K to 1G"]),
        (["--depth", "0"], ["out of range"]),
        (["-c", "a\033[2J\nb"], [r"a\x1b[2J\x0ab"]),
    ],
)
def test_wrong_usage(arguments, phrases):
    assert_refused(run(*arguments), 2, *phrases)


def test_no_such_process():
    for command in [], ["list"]:
        assert_refused(run(*command, "-p", 2**22 + 1), 1, "no process has pid 4194305", "pgrep")


def test_no_such_command(tmp_path):
    assert_refused(run("--", "no-such-command"), 1, "not found", 'sudo env "PATH=$PATH"')
    closed_path = {"SUDO_UID": "65534", "SUDO_GID": "65534", "PATH": f"{tmp_path}:/bin"}
    assert_refused(run("--", "no-such-command", env=closed_path), 1, "not found")
    assert_refused(run("--", ROOT / "LICENSE"), 1, "Permission denied")


def test_nothing_to_trace():
    with Target("sh", "-c", "echo ready; read line") as target:
        for command in [], ["list"]:
            assert_refused(run(*command, "-p", target.pid), 1, "tensortrace.h", "oneDNN")
    assert "warning: found nothing to trace in true; looked for" in run("--", "true").stderr


def test_a_runtime_that_is_not_there(myrt):
    assert_refused(run("-p", myrt.pid, "-r", "mirt"), 1, "-r names no runtime", "has myrt")


def test_no_rights():
    unprivileged = {"user": 65534, "group": 65534, "extra_groups": [], "cwd": "/"}
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        copy = shutil.copy(TRACER, folder)
        assert_refused(run("--", "true", executable=copy, **unprivileged), 1, "rights", "sudo")
        doctor = run("doctor", executable=copy, **unprivileged)
    assert doctor.returncode == 1
    assert re.search("^MISSING .*rights.*: run with sudo$", doctor.stdout, re.M)


def test_a_kernel_without_a_feature():
    def without_btf(*arguments):
        hide = 'mount -t tmpfs none /sys/kernel/btf && exec "$@"'
        command = ["unshare", "--mount", "sh", "-c", hide, "sh", TRACER, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert_refused(without_btf("--", "true"), 1, "BTF", "CONFIG_DEBUG_INFO_BTF")
    assert re.search("^MISSING .*BTF", without_btf("doctor").stdout, re.M)


def test_a_newer_header(tmp_path):
    header = (ROOT / "headers/tensortrace.h").read_text()
    (tmp_path / "newer.h").write_text(re.sub(r"(define TT_WIRE_VERSION) \d+", r"\1 99", header))
    flags = ["-D_GNU_SOURCE", '-DTT_RUNTIME="myrt"', "-include", tmp_path / "newer.h"]
    with Target(build(INSTRUMENTED, tmp_path / "newer", *flags)) as target:
        for command in [], ["list"]:
            result = run(*command, "-p", target.pid)
            assert_refused(result, 1, "newer tensortrace.h", "version 99", "upgrade")


def test_a_library_that_cannot_be_decoded_matters_only_if_selected(tmp_path):
    source = tmp_path / "impostor.c"
    source.write_text("void dnnl_primitive_execute(void) {}\n")
    with Target(build(INSTRUMENTED, tmp_path / "impostor", source)) as target:
        assert "oneDNN is not traced" in run("-p", target.pid, "-d", "1ms").stderr
        assert "oneDNN" not in run("-p", target.pid, "-d", "1ms", "-r", "myrt").stderr


def test_doctor_loads_every_program():
    result = run("doctor")
    assert result.returncode == 0
    programs = {path.name.split(".")[0] for path in (ROOT / "bpf").glob("*/*.bpf.c")}
    assert set(re.findall(r"^ok +BPF program tt_(\w+)$", result.stdout, re.M)) == programs


def test_list(myrt, instrumented):
    listing = run("list", instrumented).stdout
    assert listing.startswith(f"myrt\n  file    {instrumented}\n")
    assert "tensortrace:records" in listing
    assert run("list", "-p", myrt.pid).stdout == listing
    assert run("list", "-p", myrt.pid, myrt.pid).stdout == f"pid {myrt.pid}:\n{listing}" * 2
    assert_refused(run("list", ROOT / "LICENSE"), 1, "not an x86-64 executable")
    assert_refused(run("list", "missing"), 1, "No such file")


def test_list_folds_repeats_on_a_terminal(instrumented, tmp_path):
    program = shutil.copy(instrumented, tmp_path / "program")
    library = build(INSTRUMENTED, tmp_path / "lib.so", "-shared", "-fPIC", "-Wl,-z,undefs")
    preload = {"LD_PRELOAD": str(library)}
    with Target(program, env=preload) as one, Target(program, env=preload) as other:
        assert run("list", "-p", one.pid).stdout.count("myrt\n") == 2
        lines = screen_of("list", "-p", one.pid, other.pid).splitlines()
    assert [re.split("[,:]", line)[0] for line in lines] == [
        f"pid {one.pid}",
        f"in {tmp_path}/",
        "myrt",
        "  lib.so",
        "  program",
        f"pid {other.pid}",
        f"  the same as pid {one.pid}",
    ]
    assert f"\n  {program}" in screen_of("list", program)


def on_a_terminal(target, **env):
    near, far = pty.openpty()
    tty.setraw(far)
    with Tracer(target, stdout=far, env={"TERM": "xterm", "NO_COLOR": "", **env}) as tracer:
        target.ask("nest")
        tracer.stop()
    os.write(far, b"end\n")
    with open(near) as screen, open(far):
        return list(iter(screen.readline, "end\n"))


def test_a_terminal_gets_columns_and_colour_unless_declined(myrt):
    plain = on_a_terminal(myrt, NO_COLOR="1")
    heading, inner, *_, outer = plain
    assert not any("\033" in line or "," in line for line in plain)
    assert outer.index("outer") == heading.index("NAME") == inner.index("inner") - 4
    assert outer.index("graph") == heading.index("COMPONENT") == inner.index("matmul")

    coloured = on_a_terminal(myrt)
    assert "\033[1m" in coloured[-1]
    assert re.sub("\033\\[\\d+m", "", coloured[0]) == heading
