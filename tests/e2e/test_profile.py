"""`profile` and `--sample`, against the job's own clocks."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import profiles
import pytest
from harness import Tracer, frozen, report, run, trace
from profiles import JOB, advice_of, line_of, profile, shares, sum_by

ONE_CORE = "taskset", "-c", str(max(os.sched_getaffinity(0)))


@pytest.fixture
def job():
    with profiles.start() as job:
        yield job


@contextmanager
def busy_neighbour():
    with subprocess.Popen([*ONE_CORE, "sh", "-c", "while :; do :; done"]) as neighbour:
        try:
            yield
        finally:
            neighbour.kill()


def assert_shares_are_the_jobs(found):
    """The job reads its requests before and after, which it does not count."""
    sampled = sum_by(found["rows"], lambda row: row.get("wait", row["state"]))
    del sampled["io"]
    expected, sampled = shares(found["answer"]), shares(sampled)
    for name in expected | sampled:
        assert sampled.get(name, 0) == pytest.approx(expected.get(name, 0), abs=0.05), name


def test_each_share_is_within_five_points(job):
    found = profile(job, "mix(40)")
    assert_shares_are_the_jobs(found)
    assert sum(found["states"].values()) == found["wall_ns"]
    assert found["wall_ns"] == pytest.approx(found["duration_ns"], rel=0.1)
    lines = {wait["wait"]: wait["line"] for wait in reversed(found["waits"])}
    assert (lines["sleep"], lines["lock"]) == (line_of("sleep"), line_of("lock"))

    (product,) = [row for row in found["rows"] if row["name"] == "cblas_dgemm"]
    assert product["shapes"].split() == ["in:f64:200x200"] * 2 + ["out:f64:200x200"]
    assert product["gflops"] == pytest.approx(2 * 200**3 / product["mean_ns"], rel=0.01)


def test_preemption_is_a_share_too():
    with profiles.start(*ONE_CORE) as job, busy_neighbour():
        found = profile(job, "mix(40)")
    assert shares(found["answer"])["preempted"] > 0.25
    assert_shares_are_the_jobs(found)
    assert found["advice"][0]["kind"] == "starved"
    assert "other processes take its cores" in found["advice"][0]["text"]


def test_without_uprobes_there_are_no_shapes(job):
    without = {"TENSORTRACE_NO_UPROBES": "1"}
    found = profile(job, "mix(25)", env=without)
    assert_shares_are_the_jobs(found)
    assert not any("shapes" in row for row in found["rows"])
    assert "needs uprobes" in run("-p", job.pid, env=os.environ | without).stderr


def test_idle_threads_do_not_drown_a_later_one_that_works(job):
    job.ask("in_threads(50, wait_for_lock, wait=False)")
    found = profile(job, "in_threads(1, multiply, 2)")
    assert found["threads"][0]["tid"] in found["answer"]
    assert sum(thread["background"] for thread in found["threads"]) >= 50
    assert found["states"]["operation"] == pytest.approx(2e9, rel=0.1)
    assert found["states"]["blocked"] < 0.3 * found["wall_ns"]


def test_a_wait_counts_as_soon_as_the_thread_that_worked_has_ended(job):
    found = profile(job, "[(in_threads(1, interpret, 0.1), sleep(0.3)) for _ in range(5)]")
    asleep = sum_by(found["rows"], lambda row: row.get("line"))[line_of("sleep")]
    assert asleep > 1.2e9


def test_the_gil_is_named(job):
    found = profile(job, "in_threads(3, interpret, 0.7)")
    assert found["waits"][0]["wait"] == "gil"
    assert advice_of(found).keys() == {"python_bound"}
    assert advice_of(found)["python_bound"]["evidence"]["line"].startswith(str(JOB))


def test_too_many_threads_starve():
    with profiles.start(*ONE_CORE) as job:
        (advice,) = profile(job, "in_threads(4, multiply, 0.5)")["advice"]
    assert (advice["kind"], advice["evidence"]["cores"]) == ("starved", 1)
    assert "may use 1 core." in advice["text"]


def test_other_advice_is_of_the_time_that_starving_leaves():
    with profiles.start(*ONE_CORE) as job, profiles.start(*ONE_CORE) as neighbour:
        neighbour.send("interpret(99)")
        starved, bound = profile(job, "interpret(1)")["advice"]
    assert (starved["kind"], bound["kind"]) == ("starved", "python_bound")
    assert bound["evidence"]["share"] < 0.6
    assert re.match(r"(9\d|100)% of the rest", bound["text"])


def test_a_quota_starves():
    with profiles.cpu_group("quota", has_quota=True) as group, profiles.start() as job:
        (group / "cgroup.procs").write_text(str(job.pid))
        (advice,) = profile(job, "multiply(0.5)")["advice"]
    assert (advice["kind"], advice["evidence"]["quota_cores"]) == ("starved", 0.2)
    assert "cgroup allows" in advice["text"]


@pytest.mark.parametrize("keep", [True, False])
def test_memory_that_grows(job, keep):
    advice = advice_of(profile(job, f"allocate(4, {keep})"))
    assert advice.keys() == ({"memory_growth"} if keep else set())


def test_text_fits_a_screen(job):
    lines = trace(job, "mix(15)", command=["profile"]).lines
    assert lines[0].startswith(f"pid {job.pid} (python3), sampled for ")
    assert re.match(r"state +operation \d+%, python \d+%", lines[2])
    assert any(
        re.search(r"cblas_dgemm +[\d.]+ +f64:200x200 200x200 -> 200x200$", line) for line in lines
    )
    assert len(lines) <= 24


def test_folded_stacks(job):
    request = r"sleep(0.5), multiply(0.5), run_named('a;b\n.py', 'f g', 0.3)"
    lines = trace(job, request, "-f", "folded", command=["profile"]).lines
    counts = {line.rpartition(" ")[0]: int(line.rpartition(" ")[2]) for line in lines}
    assert len(counts) == len(lines)
    assert all(stack.startswith(f"<module> ({JOB}:") for stack in counts)

    def count(ending):
        return sum(each for stack, each in counts.items() if re.search(ending + "$", stack))

    assert count(re.escape(f";sleep ({line_of('sleep')});[blocked]")) == pytest.approx(500, abs=150)
    assert count(r";multiply \([^;]*\);cblas_dgemm") == pytest.approx(500, abs=150)
    assert count(re.escape(r";f g (a,b\x0a.py:2);[python]")) > 0


def test_freed_code_never_gives_a_wrong_name(job):
    call = "run_named(f'{i}.py', f'f{i}', 0.02 * (1 + 9 * (i % 5 == 0)))"
    request = f"[(time.monotonic_ns(), {call})[0] for i in range(40)]"
    result = trace(job, request, "--sample=500", "-f", "json")
    starts = [*json.loads(result.answer[0]), float("inf")]
    named = [event for event in result.events if len(event.get("stack", [])) == 5]
    named = [event for event in named if re.fullmatch(r"f\d+", event["stack"][0]["function"])]
    assert len(named) > 50
    for event in named:
        number = int(event["stack"][0]["function"][1:])
        assert event["stack"][0]["file"] == f"{number}.py"
        assert starts[number] < event["time_ns"] + event["duration_ns"] < starts[number + 1]


def test_a_command_and_its_status():
    command = "/usr/bin/python3", JOB, "interpret(0.7) or sys.exit(3)"
    result = run("profile", "-f", "json", "--", *command)
    rows = json.loads(result.stdout)["rows"]
    assert result.returncode == 3
    assert sum_by(rows, lambda row: row.get("line"))[line_of("interpret")] > 0


def test_a_job_without_python_or_a_runtime():
    result = run("profile", "-f", "folded", "--", "sleep", "0.7")
    assert re.search(r"nanosleep;\[blocked\] \d{3}$", result.stdout, re.M)
    assert len(result.stderr.splitlines()) == 2


@pytest.mark.parametrize("options", [["--sample"], []], ids=["sampled", "exact"])
def test_a_capture_gives_the_same(job, tmp_path, options):
    recorded = trace(job, "mix(25)", "-o", tmp_path / "run.tt", *options, command=["record"])
    found = json.loads(run("profile", tmp_path / "run.tt", "-f", "json").stdout)
    assert_shares_are_the_jobs(found | {"answer": json.loads(recorded.answer[0])})
    assert any("200x200" in row.get("shapes", "") for row in found["rows"])

    shown = report(tmp_path / "run.tt", "-f", "json")
    kinds = {event["kind"] for event in shown.events}
    assert kinds == ({"sample", "usage"} if options else {"exec"})
    assert options or shown.shown == recorded.shown


def test_a_capture_without_samples_says_what_to_do():
    result = run("profile", Path(__file__).parent / "analysis/format-1.tt")
    assert (result.stdout, "record with --sample" in result.stderr) == ("", True)


def test_lost_samples_are_marked(job):
    with Tracer(
        job, "--buffer", "64K", "--sample=5000", "-f", "json", command=["profile"]
    ) as tracer:
        job.ask("in_threads(1, sleep, 0.3)")
        with frozen(tracer.pid):
            job.ask("multiply(0.3)")
        assert json.loads(tracer.stop().output)["lost"] > 1000


@pytest.mark.parametrize(("rate", "hz"), [(["--sample=250"], 250), (["--sample", "50Hz"], 50)])
def test_the_rate(job, rate, hz):
    assert profile(job, "interpret(0.5)", *rate)["sample_hz"] == hz


def test_a_page_by_its_name(job, tmp_path):
    trace(job, "interpret(0.3)", "-o", tmp_path / "Report.HTML", command=["profile"])
    assert (tmp_path / "Report.HTML").read_text().lower().startswith("<!doctype html>")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["profile"], 2, "nothing to trace"),
        (["profile", "4211"], 2, "a pid after -p"),
        (["profile", "missing.tt"], 1, "missing.tt"),
        (["profile", "a.tt", "--", "true"], 2, "not both"),
        (["profile", "-f", "csv", "--", "true"], 2, "csv"),
        (["profile", "--sample=0", "--", "true"], 2, "--sample"),
        (["--sample", "--find", "nan", "--", "true"], 2, "every operation"),
    ],
)
def test_wrong_use(arguments, status, message):
    result = run(*arguments)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr
