"""Whatever goes wrong, events shown plus events lost are the events selected."""

import os
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import PROGRAMS, Lines, Target, Trace, Tracer, build, frozen, run, trace, wait_until


def test_a_frozen_reader_of_the_output_costs_events_and_never_the_target(job):
    with Tracer(job, "--buffer", "64K", stdout=subprocess.PIPE) as tracer:
        job.ask("work 20000")
        job.ask("crowd 50")
        output = Lines(tracer.process.stdout)
        result = tracer.stop()
    result.output = "\n".join(output.until(None)).encode()
    marked = [row["attributes"] for row in result.rows if row["operation"] == "lost"]
    assert sum(int(each.removeprefix("count:")) for each in marked) == result.lost > 0
    assert len(result.rows) - len(marked) == result.shown == 20200 - result.lost


@pytest.mark.parametrize("command", [[], ["record"]])
def test_a_disk_that_fills_ends_the_trace_and_spares_the_target(job, tmp_path, command):
    def kept():
        return (run("report", path).stdout if command else path.read_text()).count(",work,")

    small_disk = 'mount -t tmpfs -o size=64k none "$0" && echo ready && read line'
    with Target("unshare", "--mount", "sh", "-c", small_disk, tmp_path) as keeper:
        path = Path(f"/proc/{keeper.pid}/root{tmp_path}/out")
        with Tracer(job, "-o", path, command=command) as tracer:
            job.ask("work 10")
            wait_until(lambda: kept() == 10)
            with pytest.raises(OSError, match="No space"):
                path.with_name("filler").write_bytes(bytes(65536))
            with frozen(tracer.pid):
                job.ask("work 5000")
            result = tracer.wait()
        assert kept() >= result.shown >= 10
    assert (result.status, "No space left on device" in result.messages[-2]) == (1, True)
    assert result.lost > 0
    assert result.shown + result.lost == 5010
    assert job.ask("gates") == ["0", "0"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV])
def test_a_target_killed_in_mid_span_after_a_loss(myrt, number):
    with Tracer(myrt, "--unfinished", "--buffer", "16K") as tracer:
        with frozen(tracer.pid):
            myrt.ask("example 2000")
        wait_until(lambda: b",lost," in tracer.written())
        myrt.ask("hang")
        myrt.process.send_signal(number)
        result = tracer.wait()
    unfinished = [row["name"] for row in result.rows if row["operation"] == "exec:unfinished"]
    assert (unfinished, result.shown + result.lost) == (["stuck", "model"], 2002)


def test_a_thread_that_exits_inside_a_span(job):
    rows = trace(job, "thread_in_span", "--unfinished").rows
    assert [(row["name"], row["operation"]) for row in rows] == [("abandoned", "exec:unfinished")]


@pytest.mark.parametrize("count", [3, 1000])
def test_a_thread_that_exits_inside_a_batch(job, count):
    events = trace(job, f"thread_in_batch {count}", "-f", "json").events
    assert [event["attributes"]["number"] for event in events] == list(range(count))


def test_a_program_that_exits_inside_a_batch(job):
    with Tracer(job) as tracer:
        job.ask("stay_in_batch 3")
        job.finish()
        assert [row["operation"] for row in tracer.wait().rows] == 3 * ["exec"]


@pytest.mark.parametrize("count", [3, 1000])
def test_the_last_batch_of_a_killed_target_is_marked_as_a_gap(job, count):
    with Tracer(job, "-f", "json") as tracer:
        job.ask(f"stay_in_batch {count}")
        job.process.kill()
        *events, gap = tracer.wait().events
    assert [event["attributes"]["number"] for event in events] == list(range(len(events)))
    assert (gap["kind"], gap["pid"], gap["runtime"]) == ("gap", job.pid, "myrt")
    assert 0 < events[-1]["time_ns"] <= gap["time_ns"] + gap["duration_ns"]


def test_a_library_that_is_unloaded_inside_a_batch(tmp_path):
    library = build(PROGRAMS / "unloaded.c", tmp_path / "library.so", "-shared", "-fPIC")
    host = build(PROGRAMS / "unloaded.c", tmp_path / "host", "-DHOST")
    result = Trace.of(run("-o", os.devnull, "--", host, library))
    assert (result.status, result.shown) == (0, 2)


@pytest.mark.parametrize("options", [(), ("--unfinished",)])
def test_a_thousand_threads(job, options):
    events = trace(job, "crowd 1000", "-f", "json", *options).events
    threads = {event["id"]: event for event in events if event["name"] == "thread"}
    inner = [event for event in events if event["name"] == "work"]
    assert len({each["tid"] for each in threads.values()}) == 1000
    assert all(each["tid"] == each["attributes"]["tid"] for each in threads.values())
    assert Counter(event["parent_id"] for event in inner) == dict.fromkeys(threads, 3)
    assert all(event["tid"] == threads[event["parent_id"]]["tid"] for event in inner)
