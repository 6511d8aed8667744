"""The header under many compilers and linkers, and the probes in other people's tools."""

import re
import signal
import subprocess

import pytest
from control import control_block, held, loaded_ids
from dialects import DIALECTS, EVERY_MACRO, check_strictly
from harness import PATIENCE, PROGRAMS, ROOT, Target, Tracer, build, output, trace, wait_until

PROBES = {"records", "span", "message", "gates"}


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", "-O0"),
        ("gcc", "-flto -ffunction-sections -fdata-sections -Wl,--gc-sections -s"),
        ("gcc", "-no-pie -fno-pie"),
        ("gcc", "-static -w -Wl,--no-warnings"),
        ("clang", "-flto -fuse-ld=lld -ffunction-sections -Wl,--gc-sections"),
        ("clang", "-flto=thin -fuse-ld=lld -s"),
    ],
)
def test_builds_stay_traceable(tmp_path, compiler, flags):
    sources = PROGRAMS / "instrumented.c", tmp_path / "built", PROGRAMS / "plug_in.c"
    with Target(build(*sources, *flags.split(), compiler=compiler)) as target:
        result = trace(target, "nest")
    assert [row["depth"] for row in result.rows] == ["2", "2", "1", "1", "0"]
    assert set(result.messages[0].split(": ")[-1].split(", ")) == {"myrt", "plug-in"}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_strict_dialects(tmp_path, dialect, compiler):
    check_strictly(tmp_path, compiler, dialect)


def test_the_strict_program_uses_every_macro():
    header = (ROOT / "headers/tensortrace.h").read_text()
    public = set(re.findall(r"^#define (TT_(?!I_)\w+)\(", header, re.M))
    assert public == set(re.findall(r"(TT_\w+)\(", EVERY_MACRO.read_text()))


def test_what_is_specific_to_an_architecture_sits_in_one_place():
    specific = re.compile(
        r"__x86_64__|__aarch64__|ZYDIS_|user_regs|__asm__|\bEM_X86|\bR_X86|->r(ax|[sd]i|[si]p)\b"
    )
    sources = (path for top in ("bpf", "user") for path in (ROOT / top).rglob("*.[ch]"))
    found = {str(path.relative_to(ROOT)) for path in sources if specific.search(path.read_text())}
    refuses_other_files = "user/target/elf_file.c"
    elsewhere = {path for path in found if not path.startswith("user/arch/")}
    assert elsewhere == {"bpf/common/arch.bpf.h", refuses_other_files}


def test_disabled_probes_leave_nothing_but_the_checks(tmp_path):
    built = build(PROGRAMS / "instrumented.c", tmp_path / "built", "-DTT_DISABLE", "-s")
    assert b"tensortrace" not in built.read_bytes()
    with Target(built) as target:
        assert target.ask("messages") == ["1", "0", "2"]


def test_formats_are_checked(tmp_path, capfd):
    source = tmp_path / "wrong.c"
    source.write_text('#include <tensortrace.h>\nvoid f(void) { TT_WARN(0, "%s", 1); }\n')
    for disabled in [], ["-DTT_DISABLE"]:
        with pytest.raises(subprocess.CalledProcessError):
            build(source, tmp_path / "wrong.o", "-c", *disabled)
        assert "-Werror=format" in capfd.readouterr().err


def test_hidden_thread_state_still_nests_across_libraries(tmp_path, instrumented):
    script = tmp_path / "exports"
    script.write_text("{ global: plug_in_run; local: *; };")
    flags = ["-shared", "-fPIC", f"-Wl,--version-script={script}"]
    env = {"PLUG_IN": str(build(PROGRAMS / "plug_in.c", tmp_path / "hidden.so", *flags))}
    with Target(instrumented, env=env) as target:
        target.ask("plug_in 0")
        guest, host = trace(target, "plug_in 1", "-f", "json").events
    assert guest["parent_id"] == host["id"]


def test_readelf_and_bpftrace_list_the_probes(instrumented):
    notes = output("readelf", "-n", instrumented)
    found = re.findall(r"Provider: tensortrace\s+Name: (\w+)\s.*Semaphore: (\w+)", notes)
    assert {name for name, semaphore in found if int(semaphore, 16)} == PROBES
    listed = output("bpftrace", "-l", f"usdt:{instrumented}:*").split()
    assert set(listed) == {f"usdt:{instrumented}:tensortrace:{name}" for name in PROBES}


def test_the_bpftrace_script(myrt):
    command = ["bpftrace", "-p", str(myrt.pid), ROOT / "tools/bpftrace/latency.bt"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as bpftrace:
        try:
            wait_until(lambda: bpftrace.poll() is not None or myrt.ask("gates") == ["2"])
            assert "Attaching" in bpftrace.stdout.readline()
            myrt.ask("example 5")
            myrt.ask("messages 7")
            assert re.search(r": error 7$", bpftrace.stdout.readline())
        finally:
            bpftrace.send_signal(signal.SIGINT)
        assert "@calls[fc1]: 5" in bpftrace.communicate(timeout=PATIENCE)[0]


def test_bpftool_shows_the_running_tracer(myrt):
    with Tracer(myrt, "-c", "0x4020") as tracer:
        myrt.ask("example 7")
        wait_until(lambda: tracer.written().count(b"fc1") == 7)
        programs = {program["id"]: program["name"] for program in held(tracer, "prog")}
        maps = [each["name"] for each in held(tracer, "map")]
        attached = {programs[link["prog_id"]] for link in held(tracer, "link")}
        on_the_tracer, on_tracepoints = {"tt_catch"}, {"tt_fork", "tt_exec", "tt_exit"}
        assert attached == {"tt_probes", "tt_linker"} | on_the_tracer | on_tracepoints
        assert all(name.startswith("tt_") for name in [*programs.values(), *maps])

        control = control_block(tracer)
        assert control["filter"]["components"] == 0x4020
        assert (control["records"], control["lost"]) == (7, 0)
        tracer.stop()
    wait_until(lambda: not programs.keys() & loaded_ids("prog"))
