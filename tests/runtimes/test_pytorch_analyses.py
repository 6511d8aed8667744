"""The summary and captures of real models, with torch.profiler as the reference."""

import json

import pytest
import pytorch
from harness import report, trace

# key_averages() merges an operation with its namesake only if that is its only child, so this reads
# the tree as the profiler recorded it.
PROFILE = """
def totals(function, steps):
    table = {}
    with profiler() as session:
        for _ in range(steps):
            function()
    events = [(event, ()) for event in session.kineto_results.experimental_event_tree()]
    for event, around in events:
        events.extend((child, (*around, event.name)) for child in event.children)
        calls, time = table.get(event.name, (0, 0))
        inside = sum(child.duration_time_ns for child in event.children)
        calls += event.name not in around
        table[event.name] = calls, time + event.duration_time_ns - inside
    return table
"""


@pytest.fixture(scope="module")
def job():
    with pytorch.start("conda") as job:
        job.ask(f"exec({PROFILE!r}, globals())")
        yield job


def test_the_summary_of_resnet_agrees_with_the_profiler(job):
    """Both watch the same run, so a busy machine slows both alike."""
    job.ask("step('resnet18', 'infer', 4)")
    request = "totals(step('resnet18', 'infer', 4), 5)"
    result = trace(job, request, "-s", "-f", "json", "-r", "torch")
    rows, profiled = json.loads(result.output)["rows"], json.loads(result.answer[-1])

    assert {row["name"]: row["calls"] for row in rows} == {
        name: calls for name, (calls, _) in profiled.items()
    }
    whole = sum(time for _, time in profiled.values())
    ours = {row["name"]: row["self_ns"] for row in rows}
    costliest = sorted(profiled, key=lambda name: profiled[name][1])[-5:]
    for name in {*costliest, *list(ours)[:5]}:
        assert ours[name] == pytest.approx(profiled[name][1], rel=0.1, abs=0.01 * whole), name


NAMESAKES = """
class Through(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        return function(*arguments, **(options or {}))

def namesakes(x=torch.ones(2, 8, 8)):
    for _ in range(10):
        x.sum()
        with torch.autocast("cpu", torch.bfloat16):
            torch.bmm(x, x)
        with Through():
            torch.mm(x[0], x[1])
"""


def test_ten_calls_are_ten_though_each_calls_its_namesake(job):
    job.ask(f"exec({NAMESAKES!r}, globals())")
    table = json.loads(trace(job, "namesakes()", "-s", "-f", "json", "-r", "torch").output)
    calls = {row["name"]: row["calls"] for row in table["rows"]}
    assert [calls[f"aten::{name}"] for name in ("sum", "bmm", "mm")] == [10] * 3


def test_a_capture_of_a_transformer_takes_at_most_16_bytes_an_event(job, tmp_path):
    capture = tmp_path / "run.tt"
    job.ask("step('distilgpt2', 'infer')")
    request = "seconds(step('distilgpt2', 'infer'), 5)"
    recorded = trace(job, request, "-o", capture, command=["record"])
    assert recorded.shown > 5000 and capture.stat().st_size <= 16 * recorded.shown

    def outline(trace):
        keys = "depth", "runtime", "name", "tensors", "attributes"
        return sorted([row[key] for key in keys] for row in trace.rows)

    assert outline(report(capture)) == outline(trace(job, request))
