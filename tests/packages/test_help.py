"""The man page, and completion in real shells, against --help."""

import os
import pty
import re
import subprocess
import threading
import tty
from contextlib import suppress

import installs
import pytest
from harness import PATIENCE, Lines, run

COMMANDS = ["", "profile", "where", "top", "record", "report", "diff", "list", "doctor"]

# Ctrl-T hands over the line and clears it; Ctrl-E inserts every match.
TAB, EVERY = "\t", "\x05"
SHELLS = {
    "bash": (
        ["bash", "--norc", "-i"],
        r"""
        . /usr/share/bash-completion/bash_completion
        bind -x '"\C-t": echo "$READLINE_LINE" >&$ANSWERS; READLINE_LINE='
        bind '"\C-e": insert-completions'
        """,
    ),
    "zsh": (
        ["zsh", "-f", "-i"],
        r"""
        fpath+=$XDG_DATA_DIRS/zsh/site-functions; autoload compinit; compinit -uD; bindkey -e
        answer() { print -r -- $BUFFER >&$ANSWERS; BUFFER= }; zle -N answer; bindkey ^T answer
        zle -C every complete-word _generic; bindkey ^E every
        zstyle ':completion:every:*' completer _all_matches _complete
        zstyle ':completion:every:*' insert true
        """,
    ),
}


def options_of(command):
    """As --usage has them, which neither the man page nor the shells read."""
    return set(re.findall(r"\[(--[a-z-]+)", run(*command.split(), "--usage").stdout))


def discard(terminal):
    with suppress(OSError):
        while os.read(terminal, 4096):
            pass


@pytest.fixture(scope="module", params=SHELLS)
def press(request, prefix, tmp_path_factory):
    """Types into a shell that finds the installed script by itself, and returns its line."""
    installs.apt("bash-completion", "zsh")
    command, setup = SHELLS[request.param]
    home = tmp_path_factory.mktemp("home")
    (home / "run one.tt").touch()
    (home / "results").mkdir()
    (keyboard, terminal), (answers, answering) = pty.openpty(), os.pipe()
    tty.setraw(terminal)
    env = {"PATH": f"{prefix}/bin:/usr/bin", "HOME": home, "XDG_DATA_DIRS": prefix / "share"}
    env |= {"TERM": "xterm", "ANSWERS": str(answering)}
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    shell = subprocess.Popen(
        ["setsid", "--ctty", *command], cwd=home, env=env, pass_fds=[answering], **streams
    )
    os.close(terminal)
    os.close(answering)
    threading.Thread(target=discard, args=(keyboard,), daemon=True).start()
    lines = Lines(os.fdopen(answers))
    os.write(keyboard, setup.strip().encode() + b"\n")

    def type_keys(keys):
        os.write(keyboard, keys.encode() + b"\x14")
        return lines.queue.get(timeout=PATIENCE).strip()

    yield type_keys
    shell.kill()
    shell.wait()


def offered(press, start, word=""):
    line = press(f"tensortrace {start} {word}{EVERY}")
    return {each.rstrip("=,") for each in line.split()[1 + len(start.split()) :]}


def test_commands(press):
    assert offered(press, "") == set(COMMANDS) - {""}
    assert set(run("help").stderr.split("choose from ")[1].split(".")[0].split(", ")) == offered(
        press, ""
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_offered(press, command):
    assert offered(press, command, "--") == options_of(command)


@pytest.mark.parametrize(
    ("start", "some"),
    [
        ("-c", {"all", "matmul", "attention", "other"}),
        ("top -v", {"1", "profile_create", "memory", "dump-gc"}),
        ("record -r", {"torch", "onednn", "ggml", "runmat"}),
        ("report --by", {"name", "shape", "thread"}),
        ("-f", {"verbose", "csv", "native", "json", "perfetto", "halide"}),
        ("diff -f", {"text", "json"}),
        ("profile -f", {"text", "json", "folded", "html"}),
        ("where -f", {"text", "json"}),
        ("--find", {"nan", "inf"}),
    ],
)
def test_words(press, start, some):
    words = offered(press, start)
    assert words >= some
    assert run(*start.split(), "help").stderr.count(",") + 1 == len(words)
    assert not words & {"probes", "linker", "catch"}


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("rec", "record"),
        ("--min", "--min-time="),
        ("--summ", "--summary"),
        ("--format=pe", "--format=perfetto"),
        ("-s -f js", "-s -f json"),
        ("diff -f t", "diff -f text"),
        ("-c matmul,conv", "-c matmul,convolution"),
        ("--components=all,-reo", "--components=all,-reorder"),
        ("-n ru", "-n ru"),
        ("--metrics ru", "--metrics ru"),
        ("--cgroup r", "--cgroup results"),
        ("-o ru", r"-o run\ one.tt"),
        ("record --output=ru", r"record --output=run\ one.tt"),
        ("report -s ru", r"report -s run\ one.tt"),
        ("report --values ru", r"report --values run\ one.tt"),
        ("diff old.tt ru", r"diff old.tt run\ one.tt"),
        ("profile ru", r"profile run\ one.tt"),
        ("profile --sample ru", r"profile --sample run\ one.tt"),
        ("profile -- sha256s", "profile -- sha256sum"),
        ("where -- sha256s", "where -- sha256s"),
        ("-- sha256s", "-- sha256sum"),
        ("--format=json -- sha256s", "--format=json -- sha256sum"),
        ("record -o x -- ls --almost", "record -o x -- ls --almost-all"),
    ],
)
def test_completions(press, typed, completed):
    assert press(f"tensortrace {typed}{TAB}").rstrip(",/") == f"tensortrace {completed}"


def test_after_sudo_and_by_path(press, prefix):
    assert press(f"sudo tensortrace -f js{TAB}").rstrip(",") == "sudo tensortrace -f json"
    assert press(f"{prefix}/bin/tensortrace doc{TAB}") == f"{prefix}/bin/tensortrace doctor"


def test_pids(press):
    assert f"1,{os.getpid()}" in offered(press, "-p", "1,")


@pytest.fixture(scope="module")
def page(prefix):
    installs.apt("man-db")
    env = {"MANPATH": prefix / "share/man", "MANWIDTH": "999", "LC_ALL": "C.UTF-8"}
    shown = subprocess.run(
        ["man", "--warnings=w", "tensortrace"], env=env, capture_output=True, text=True, check=True
    )
    assert shown.stderr == ""
    return shown.stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_the_man_page_has_all_of_the_help(page, command):
    heading = f"TENSORTRACE {command.upper()}" if command else "TRACING"
    section = re.search(rf"^{heading}\n(.*?)^\S", page, re.M | re.S)[1]
    assert set(re.findall(r"--[a-z-]+", section)) >= options_of(command)

    text = run(*command.split(), "--help", env={"ARGP_HELP_FMT": "rmargin=999"}).stdout
    lines = re.sub(r"^(Usage:|  or:|Mandatory .*)|:$", "", text, flags=re.M).splitlines()
    flat = " ".join(page.split())
    assert [line for line in lines if " ".join(line.split()) not in flat] == []
