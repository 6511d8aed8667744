"""torch.compile, with Inductor's generated code and Dynamo's own metrics as the references.

The tests of one build share a job, and each recompiles with sizes of its own."""

import functools
import json
import os
import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
import pytorch
from harness import Tracer, run, trace, wait_until
from profiles import advice_of, line_of, profile, sum_by, thread_once

JOB = pytorch.JOBS / "compiled.py"
KERNEL = "cpp_fused_mul_relu_0"
TIMED = ["pypi", "conda"]  # builds that time their compiles, and have a function for regions
BUILDS = [*TIMED, "pypi-2.4"]


@pytest.fixture(scope="module")
def jobs():
    """Each has compiled `activate` once."""
    with ExitStack() as stack:

        @functools.cache
        def start(build):
            job = pytorch.start(build, JOB, **pytorch.for_compiling(build))
            stack.enter_context(job).ask("run_activate 4")
            return job

        yield start


@pytest.fixture
def job(jobs):
    return jobs("pypi")


def traced(job, request, *options):
    """The events, and the job's answer."""
    result = trace(job, request, "-f", "json", *options)
    return result.events, json.loads(result.answer[-1])


def having(events, **wanted):
    return [event for event in events if wanted.items() <= event.items()]


def shapes(event, role="in"):
    return [tensor["shape"] for tensor in event.get("tensors", []) if tensor["role"] == role]


def attributes(event):
    return event.get("attributes", {})


def test_the_kernels_of_distilgpt2_are_those_of_its_generated_code(job):
    expected = json.loads(job.ask("generated_calls")[-1])
    events, _ = traced(job, "run_distilgpt2", "-r", "inductor")
    kernels = having(events, component="kernel")
    regions = having(events, component="graph")

    assert len(expected["kernels"]) > 18
    assert [kernel["name"] for kernel in kernels] == [name for name, _ in expected["kernels"]]
    for kernel, (_, arguments) in zip(kernels, expected["kernels"], strict=True):
        inputs, outputs = shapes(kernel), shapes(kernel, "out")
        both = len(inputs) + len(outputs) - len(arguments)  # these come first
        assert outputs and inputs + outputs[both:] == arguments
    assert [region["name"] for region in regions] == expected["regions"]
    assert shapes(regions[0]) == [[1, 12]]
    assert {kernel["parent_id"] for kernel in kernels} == {regions[0]["id"]}


@pytest.mark.parametrize("build", BUILDS)
def test_a_late_attach_shows_the_kernel_and_its_region(jobs, build):
    result = trace(jobs(build), "run_activate 4", "-f", "json", "-r", "inductor")
    kernel, *regions = result.events
    notices = [line for line in result.messages if "not traced" in line]

    assert (kernel["name"], shapes(kernel), shapes(kernel, "out")) == (
        KERNEL,
        [[4, 8]],
        [[4, 8]],
    )
    if build in TIMED:
        (region,) = regions
        assert (region["name"], shapes(region)) == ("Torch-Compiled Region: 0/0", [[4, 8], [8, 8]])
        assert attributes(region) == {"function": "activate", "defined": line_of("activate", JOB)}
        assert not notices
    else:
        assert not regions and len(notices) == 1 and "regions are not traced" in notices[0]


@pytest.mark.parametrize("build", BUILDS)
def test_compiles_have_their_times_and_reasons(jobs, build):
    answers, job = [], jobs(build)
    with Tracer(job, "-v", "compile", "-f", "json") as tracer:
        for arguments in "6", "6", "7", "7 2":
            answers.append(json.loads(job.ask(f"run_project {arguments}")[-1]))
        events = tracer.stop().events
    compiles = having(events, name="project")

    assert [shapes(each) for each in compiles] == [[[rows, 8], [8, 3]] for rows in (6, 7, 7)]
    assert [attributes(each).get("recompile") for each in compiles] == [None, 1, 2]
    assert attributes(compiles[0])["defined"] == line_of("project", JOB)
    assert attributes(compiles[1])["reason"].endswith("at index 0. expected 6, actual 7")
    assert attributes(compiles[2])["reason"] == "L['scale'] == 1"
    for each, answer in zip(compiles, [answers[0], *answers[2:]], strict=True):
        whole_ns = each["duration_ns"] + each.get("probe_ns", 0)
        assert 0.99 * answer["compile_ns"] < whole_ns < answer["elapsed_ns"]
    assert len(having(events, name="backward")) == (3 if build in TIMED else 0)


@pytest.mark.parametrize("build", BUILDS)
def test_fake_operations_belong_to_the_compile(jobs, build):
    events, _ = traced(jobs(build), "run_project 9", "--python", "-r", "torch")
    products = having(events, name="aten::mm")
    fake = [each for each in products if attributes(each).get("compiling")]
    real = [each for each in products if each not in fake and not each["depth"]]

    assert [(attributes(each)["flops"], each.get("phase") == "compile") for each in real] == 2 * [
        (2 * 9 * 8 * 3, False)
    ]
    assert fake and not any("flops" in attributes(each) for each in fake)
    assert {(each["phase"], each["line"]) for each in fake if not each["depth"]} >= {
        ("compile", line_of("calls project", JOB))
    }
    assert {each["phase"] for each in fake} == {"compile"}


@pytest.mark.parametrize("options", [["-v", "2"], ["-r", "torch"]])
def test_a_summary_counts_only_the_real_work(job, options):
    rows = 10 + (options[0] == "-r")
    result = trace(job, f"run_project {rows}", "-s", "-f", "json", *options)
    summary, answer = json.loads(result.output), json.loads(result.answer[-1])
    calls = {row["name"]: row["calls"] for row in summary["rows"]}

    assert summary["flops"] == 2 * (2 * rows * 8 * 3)
    assert calls["aten::mm"] == 2 and calls["(while compiling)"] > 10
    if "2" in options:
        assert answer["compile_ns"] / 2 < summary["compile_ns"] < answer["elapsed_ns"]


def test_a_kernel_that_is_loaded_later_is_traced(job):
    with Tracer(job, "-r", "inductor") as tracer:
        wait_until(lambda: job.ask("run_activate 5") and b"in:f32:5x8 out:" in tracer.written())
        rows = tracer.stop().columns("name", "tensors")
    assert (KERNEL, "in:f32:5x8 out:f32:5x8") in rows


def test_find_blames_the_kernel(job):
    events, _ = traced(job, "overflow", "--find", "inf")
    assert [each["name"] for each in having(events, kind="finding")] == [KERNEL]


def test_samples_are_named_after_the_kernel(job):
    job.ask("run_activate 2048 512")
    found = profile(job, "spin 2048 512 1500")
    running = sum_by(having(found["rows"], state="operation"), lambda row: row["operation"])

    assert set(dict(running.most_common(2))) == {KERNEL, "aten::mm"}
    assert "recompiling" not in advice_of(found)

    job.send("spin_until_told 2048 512")
    thread = thread_once(job, lambda thread: thread.get("operation") == KERNEL)
    job.ask("")
    assert thread["state"] in ("operation", "preempted")


def test_profile_advises_on_a_recompile_but_not_on_a_first_compile(job):
    job.ask("forget_slow")
    with Tracer(job, "-f", "json", command=["profile"]) as tracer:
        job.ask("run_slowly 3\n")
        assert "recompiling" not in advice_of(json.loads(tracer.stop().output))

    with Tracer(job, "-f", "json", command=["profile"]) as tracer:
        job.ask("run_slowly 4\n")
        job.ask("run_slowly 5\n")
        advice = advice_of(json.loads(tracer.stop().output))["recompiling"]
    evidence = advice["evidence"]
    assert (evidence["function"], evidence["recompiles"]) == ("triple", 2)
    assert (evidence["shapes_before"], evidence["shapes_after"]) == ("f32:4", "f32:5")
    assert evidence["line"] == line_of("triple", JOB)
    assert f"called at {line_of('calls triple', JOB)}." in advice["text"]
    assert "from f32:4 to f32:5" in advice["text"] and "expected 4, actual 5" in advice["text"]


def test_compiles_are_seen_between_windows(job):
    """A budget this small is spent at once, and then no window opens for long."""
    with Tracer(job, "-v", "2", "-f", "json", "--max-overhead", "0.1%") as tracer:
        job.ask("spin 4 8 1000")
        job.ask("run_project 12")
        events = tracer.stop().events
    (compiled,) = having(events, kind="compile", name="project")
    gaps = having(events, kind="gap", name="between windows")

    assert any(0 < compiled["time_ns"] - gap["time_ns"] < gap["duration_ns"] for gap in gaps)
    assert "stands_for" not in attributes(compiled)


@pytest.mark.parametrize("options", [[], ["--sample"]])
def test_a_capture_gives_the_same_advice(job, tmp_path, options):
    job.ask("forget_slow")
    requests = "run_slowly 6\n", "run_slowly 7\n"
    with Tracer(job, "-o", tmp_path / "run.tt", *options, command=["record"]) as tracer:
        for request in requests:
            job.ask(request)
        tracer.stop()
    found = json.loads(run("profile", "-f", "json", tmp_path / "run.tt").stdout)
    assert "from f32:6 to f32:7" in advice_of(found)["recompiling"]["text"]


def test_a_compile_that_outlasts_the_trace_or_began_before_it(job):
    job.ask("forget_slow")
    job.ask("run_slowly 1\n")
    with Tracer(job, "-v", "compile", "-f", "json") as tracer:
        job.send("run_slowly 2")
        job.lines.until("compiling")
        (unfinished,) = tracer.stop().events
    (late,) = trace(job, "", "-v", "compile", "-f", "json").events

    assert (unfinished["name"], unfinished["status"]) == ("triple", "unfinished")
    assert attributes(unfinished)["recompile"] == 1
    assert (late["kind"], late["name"], late["cut"]) == ("compile", "?", True)
    assert late["duration_ns"] < 60e9


def test_only_the_owners_files_in_the_cache_name_a_kernel(job, tmp_path):
    maps = Path(f"/proc/{job.pid}/maps").read_text()
    library = Path(re.findall(r"/\S+\.main\.so", maps)[0])
    cache = tmp_path / "cache"
    shutil.copytree(library.parents[1], cache, ignore=shutil.ignore_patterns("???*[!yop]"))
    copy = cache / library.parent.name / library.name

    def listed():
        result = run("list", copy)
        return re.search(r"cpp_\w+", result.stdout)[0], "named after their files" in result.stderr

    name, is_noticed = listed()
    assert name.startswith("cpp_fused_") and not is_noticed
    for wrapper in cache.glob("*/*.py"):
        os.chown(wrapper, 65534, 65534)
    assert listed() == (f"cpp_kernel_{library.name[:8]}", True)
    copy.with_suffix(".cpp").unlink()
    os.mkfifo(copy.with_suffix(".cpp"))
    assert listed() == (f"cpp_kernel_{library.name[:8]}", True)
