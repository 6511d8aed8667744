"""A live trace and the replay of a capture of the same run agree, under any selection."""

import contextlib
import json
import random
import re
from pathlib import Path

import pytest
from captures import renumbered
from harness import Target, Tracer, build, report

TRACERS = 12  # at once, each with a selection of its own
EVERYTHING = "-v", "all", "--values", "--var", "*"
WORDS = ["1", "2", "all", "memory", "compile", "load", "store", "vars", "call", "debuginfo=2"]
NAMES = ["fc", "relu", "l*", "s*", "alloc", "free", "f", "aten::*", "*signed"]
KEYS = ["name", "shape", "component", "runtime", "thread", "process"]
JSON = ["-f", "json"]
LINES = [JSON, [], ["-f", "native"]]
SUMMARIES = [["-s", "--by", key, *form] for key in KEYS for form in (JSON, [])]


@pytest.fixture(scope="module")
def seeded(tmp_path_factory):
    program = tmp_path_factory.mktemp("built") / "seeded"
    return build(Path(__file__).with_name("seeded.cpp"), program, "-rdynamic")


def random_selection(generator, mixed):
    def some(words):
        return ",".join(generator.sample(words, generator.randint(1, 3)))

    choices = {
        "-v": (0.7, generator.choice(["all", some(WORDS)])),
        "-c": (0.25, generator.choice(["all,-graph", some(["matmul", "kernel", "memory", "vm"])])),
        "-n": (0.3, some(NAMES)),
        "--depth": (0.3, generator.choice([1, 2, 3, "all"])),
        "--values": (0.2, generator.choice([2, 4, "all"])),
        "--var": (0.2, generator.choice([1, "*"])),
        "--find": (0.15, generator.choice(["nan", "inf", "nan,inf"])),
        "--count": (0.15, generator.randint(1, 40)),
    }
    if mixed:
        choices["-r"] = 0.4, generator.choice(["seeded", "torch", "seeded,torch"])
    else:  # it could fall between two tracers' times for one operation
        choices["--min-time"] = 0.3, generator.choice(["1ns", "20us", "250us"])
    options = [
        f"{option}{'=' * option.startswith('--')}{value}"
        for option, (chance, value) in choices.items()
        if generator.random() < chance
    ]
    return options + ["--unfinished"] * (mixed and generator.random() < 0.5)


def recording_for(selection):
    """Findings and unfinished spans are decided as a capture is made, and `report` shows those
    that it has. Only selected operations are blamed, so --find is recorded as narrowly."""
    if any(option.startswith("--find") for option in selection):
        # Without -v it would keep only the findings, and a summary has the operations too.
        kinds = [] if selection[0].startswith("-v") else ["-v1"]
        return (*kinds, *(option for option in selection if not option.startswith("--count")))
    return (*EVERYTHING, *{"--unfinished"}.intersection(selection))


def without_times(item):
    timed = re.compile(r"(?<!device)_ns$|^share$|^gflops$")
    return {key: value for key, value in item.items() if not timed.search(key)}


def comparable(trace, output, mixed):
    """The header takes its own times, which all tracers see alike. Each tracer times an adapter's
    operations, and what its own probes cost the spans that are announced."""
    if output == JSON:
        return [without_times(each) if mixed else each for each in renumbered(trace.events)]
    if not mixed:
        return [re.sub(r"^\d+\.\d\d:", "", line) for line in trace.lines]  # since it attached
    if not output:
        return [{**row, "exec_time": None} for row in trace.rows]
    table = without_times(json.loads(trace.output))
    rows = sorted(map(without_times, table["rows"]), key=json.dumps)
    return [{**table, "rows": None}, *rows]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("way", ["header", "mixed"])
def test_report_prints_what_a_live_run_does(seeded, tmp_path, way, seed):
    generator, mixed = random.Random(f"{way} {seed}"), way == "mixed"
    lines = [JSON, []] if mixed else LINES
    summaries = [each for each in SUMMARIES if "json" in each or not mixed]
    outputs = [
        *(lines[i % len(lines)] for i in range(TRACERS - 4)),
        *generator.sample(summaries, 4),
    ]
    cases = [(random_selection(generator, mixed), output) for output in outputs]
    captures = {recording_for(each): tmp_path / f"{i}.tt" for i, (each, _) in enumerate(cases)}

    with contextlib.ExitStack() as stack:
        job = stack.enter_context(Target(seeded))
        recorders = [
            stack.enter_context(Tracer(job, "-o", path, *options, command=["record"]))
            for options, path in captures.items()
        ]
        tracers = [stack.enter_context(Tracer(job, *each, *output)) for each, output in cases]
        job.ask(f"{way} {seed}")
        job.finish()
        assert max(recorder.wait().shown for recorder in recorders) > 200
        traces = [tracer.wait() for tracer in tracers]

    assert sum(live.shown > 0 for live in traces) > TRACERS / 2
    for (selection, output), live in zip(cases, traces, strict=True):
        played = report(captures[recording_for(selection)], *selection, *output)
        options = " ".join(selection + output)
        assert comparable(played, output, mixed) == comparable(live, output, mixed), options
        assert (played.status, played.messages[-1]) == (live.status, live.messages[-1]), options
