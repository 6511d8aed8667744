"""What worked with release 0.1.0 still does. The header, the captures and their outputs in
programs/0.1.0 are that release's own: never write them again with a later one."""

import csv
import json
import re
from pathlib import Path

import pytest
from harness import OLD_HEADERS, ROOT, Target, build, report, run, trace

RUNTIME = OLD_HEADERS / "runtime.c"
CAPTURES = OLD_HEADERS / "captures"
WHOLE, WINDOWS = CAPTURES / "whole.tt", CAPTURES / "windows.tt"
EVERYTHING = "-v", "all", "--values", "--var", "*"

TARGET = """--buffer=256K --cgroup=/ -d1s --duration=1s -F --follow --max-overhead=2% -p1 --pid=1,2
    --wait"""
SELECTION = """-cmatmul --components=all,-reorder -c0x4020 --depth=2 --depth=all --find=nan
    --find=inf --min-time=250us -nfc --name=f* -rtorch --runtime=torch,ggml --unfinished --values
    --values=9 --values=all --var=3 --var=* -v2 --verbose=all"""
BY = "--by=name --by=shape --by=component --by=runtime"
OUTPUT = f"""{BY} --by=thread --by=process --count=1 -fverbose -fnative -fjson -fperfetto
    --format=halide --metrics=9400 --metrics=127.0.0.1:9400 -oa --output=a -s --summary -t
    --timestamp"""
OPTIONS = {
    "": f"{TARGET} {SELECTION} {OUTPUT}",
    "record": f"{TARGET} {SELECTION} --count=1 -oa --output=a",
    "report": f"-d1s --duration=1s -p1 --pid=1,2 --top {SELECTION} {OUTPUT}",
    "diff": f"{SELECTION} {BY} --fail-over=5% -ftext --format=json --unscaled",
    "top": f"{TARGET} {SELECTION} {BY} --by=thread --by=process",
    "list": "-p1 --pid=1,2",
    "doctor": "",
}

# The kinds that each word of -v shows, besides errors.
DEFAULT = "warn exec call tensor"
ALL = f"""{DEFAULT} create compile exec_check create_check dispatch debuginfo info external memory
    load store realization var"""
WORDS = {
    "0 none": None,
    "1 1,filter=.*": DEFAULT,
    "2": f"{DEFAULT} create compile",
    "all -1": ALL,
    "error": "",
    "warn": "warn",
    "check": "create_check exec_check",
    "dispatch": "dispatch",
    "profile": "create exec",
    "profile_create": "create",
    "profile_exec dump-exec": "exec",
    "profile_externals": "external",
    "debuginfo=2": "debuginfo",
    "info verbose": "info",
    "memory dump-gc": "memory",
    "compile dump-cc": "compile",
    "load trace_loads": "load realization",
    "store trace_stores": "store realization",
    "realization trace_realizations": "realization",
    "vars index": "var",
    "call stack": "call",
    "tensor": "tensor",
}


@pytest.mark.parametrize("headers", [OLD_HEADERS, ROOT / "headers"], ids=["its own", "today's"])
def test_a_program_with_every_macro_is_traced_as_it_was(tmp_path, headers):
    defined = re.findall(
        r"^#define (TT_(?!I_)\w+)\(", (OLD_HEADERS / "tensortrace.h").read_text(), re.M
    )
    assert set(defined) == set(re.findall(r"(TT_\w+)\(", RUNTIME.read_text()))

    relative = f"-fmacro-prefix-map={OLD_HEADERS}/="
    with Target(build(RUNTIME, tmp_path / "runtime", relative, headers=headers)) as job:
        rows = trace(job, "everything", *EVERYTHING, "--find", "nan").rows
    then = list(csv.DictReader((CAPTURES / "whole.csv").read_text().splitlines()))
    then = then[: [row["operation"] for row in then].index("lost")]

    def timeless(row):
        columns = "depth runtime operation engine component name tensors attributes"
        return [bool(row["exec_time"]), *(row[column] for column in columns.split())]

    assert list(map(timeless, rows)) == list(map(timeless, then))


def test_the_sample_of_format_1_reads_as_it_always_has():
    sample = Path(__file__).with_name("analysis") / "format-1.tt"
    expected = sample.with_suffix(".csv").read_text()
    assert report(sample, "-v", "all", "--var", "*", "-t").output.decode() == expected


def shown(*arguments):
    result = run(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def expected(name):
    return (CAPTURES / name).read_text().splitlines()


def cut_down(value, model):
    """Leaves out the keys that later releases have added."""
    if isinstance(value, dict) and isinstance(model, dict):
        return {key: cut_down(value[key], model[key]) for key in value.keys() & model.keys()}
    if isinstance(value, list) and isinstance(model, list) and len(value) == len(model):
        return list(map(cut_down, value, model))
    return value


def check_json(lines, name):
    then = list(map(json.loads, expected(name)))
    then[0].pop("version", None)  # the reader's
    assert cut_down(list(map(json.loads, lines)), then) == then


@pytest.mark.parametrize("capture", [WHOLE, WINDOWS], ids=lambda path: path.stem)
def test_a_capture_gives_the_same_lines_and_totals(capture):
    def played(*options):
        return shown("report", capture, *EVERYTHING, *options)

    assert played("-t") == expected(f"{capture.stem}.csv")
    assert played("-f", "native") == expected(f"{capture.stem}.native")
    check_json(played("-f", "json"), f"{capture.stem}.jsonl")
    check_json(played("-s", "-f", "json"), f"{capture.stem}.summary.json")
    then = expected(f"{capture.stem}.summary")
    assert [line for line in played("-s") if line in then] == then


def test_totals_by_every_key():
    keys = "shape", "component", "runtime", "thread", "process"
    tables = [shown("report", WHOLE, "-v", "all", "--by", key, "-f", "json")[0] for key in keys]
    check_json(tables, "whole.keys.jsonl")


def test_a_comparison():
    assert shown("diff", WHOLE, WINDOWS) == expected("diff.txt")
    check_json(shown("diff", WHOLE, WINDOWS, "-f", "json"), "diff.json")


@pytest.mark.parametrize("command", OPTIONS)
def test_every_option_is_taken(tmp_path, command):
    """Each is read in turn, and --version then ends the run before anything is traced."""

    def status(*options):
        return run(*command.split(), *options, "--version", cwd=tmp_path).returncode

    assert status("--no-such-option") == 2
    options = [*OPTIONS[command].split(), "-?", "--help", "--usage", "-V"]
    assert [option for option in options if status(option)] == []


@pytest.mark.parametrize("words", WORDS)
def test_every_word_selects_the_same_kinds(words):
    kinds = set() if WORDS[words] is None else {"error", *WORDS[words].split()}
    for word in words.split():
        events = report(WHOLE, f"-v{word}", "-f", "json").events
        assert {event["kind"] for event in events} - {"lost", "finding"} == kinds, word


def test_every_component_has_its_name():
    header = (OLD_HEADERS / "tensortrace.h").read_text()
    components = re.findall(r"^#define TT_(\w+) \(UINT64_C\(1\) << (\d+)\)", header, re.M)
    assert len(components) == 35
    for name, bit in components:
        by_mask = shown("report", WHOLE, *EVERYTHING, "-c", hex(1 << int(bit)))
        assert shown("report", WHOLE, *EVERYTHING, "-c", name.lower()) == by_mask
