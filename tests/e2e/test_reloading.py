"""No probe outlives the contents of the file that it was planned for."""

import os
import signal
from pathlib import Path

import pytest
from control import held_ids
from harness import TRACER, Target, Trace, Tracer, freeze, run, thread_states, wait_until

RELOADS = [1, 0, 2, 0, 1, 2, 0]
KEEPING = ["closed", "open", "memfd"]  # only the first can be leased


@pytest.fixture(scope="module")
def results(restless):
    """By version, of the job when it is not traced."""
    with Target(*restless) as job:
        found = [job.ask(f"reload {version}") for version in range(3)]
    assert len(set(map(tuple, found))) == 3
    return found


def versions(result):
    return [each["attributes"]["version"] for each in result.events if each["name"] == "compute"]


@pytest.mark.parametrize("keeping", KEEPING)
def test_a_library_that_is_overwritten_and_loaded_again_at_once(restless, results, keeping):
    with Target(*restless, env={"PLUG_IN": keeping}) as job:
        job.ask("reload 0")
        with Tracer(job, "-f", "json") as tracer:
            for version in RELOADS:
                assert job.ask(f"reload {version}") == results[version]
                job.ask("await_probes")
                assert job.ask("compute") == results[version]
            result = tracer.stop()
    shown = versions(result)
    assert [each for i, each in enumerate(shown) if shown[i + 1 : i + 2] != [each]] == RELOADS
    assert sum(event["kind"] == "gap" for event in result.events) >= len(RELOADS)


@pytest.mark.parametrize("keeping", KEEPING)
def test_a_command_shows_every_call_of_every_version(restless, results, keeping, tmp_path):
    requests = "".join(f"reload {version}\n" for version in RELOADS)
    options = {"input": requests, "env": os.environ | {"PLUG_IN": keeping}}
    job = run("-f", "json", "-o", tmp_path / "out", "--", *restless, **options)
    assert job.stdout.split()[1::2] == [results[version][0] for version in RELOADS]
    result = Trace((tmp_path / "out").read_bytes(), job.stderr.splitlines(), job.returncode)
    assert (versions(result), len(result.events), result.status) == (RELOADS, len(RELOADS), 0)


def test_a_stopped_tracer_wakes_to_take_its_probes_off(restless, results):
    with Target(*restless) as job:
        job.ask("reload 0")
        with Tracer(job) as tracer:
            freeze(tracer.pid)
            assert job.ask("reload 1") == results[1]
            assert "T" not in thread_states(tracer.pid)


def test_a_killed_tracer_gives_up_its_probes_before_its_lease(restless, results):
    with Target(*restless) as job:
        for version in 1, 2, 1, 2:
            job.ask("reload 0")
            with Tracer(job) as tracer:
                tracer.process.send_signal(signal.SIGKILL)
                assert job.ask(f"reload {version}") == results[version]


def test_a_file_that_is_only_opened_for_writing_is_traced_again(restless):
    with Target(*restless) as job:
        job.ask("reload 0")
        with Tracer(job, "-f", "json") as tracer:
            with Path(f"/proc/{job.pid}/cwd/{job.pid}.so").open("r+b"):
                wait_until(lambda: b'"gap"' in tracer.written())
            job.ask("compute")
            gap, event = tracer.stop().events
    assert (gap["runtime"], event["name"]) == ("versions", "compute")


def test_no_lease_outlasts_the_trace_of_a_command(restless):
    with Target(TRACER, "-o", os.devnull, "--count", "1", "--", *restless) as job:
        job.ask("reload 0")
        wait_until(lambda: not held_ids(job, "link"))
        wait_until(lambda: f" {job.pid} " not in Path("/proc/locks").read_text())
        assert job.finish() == 0
