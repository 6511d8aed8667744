"""Steps, against the counts of the jobs themselves."""

from collections import Counter

import llama
import pytest
import pytorch
from captures import record
from harness import Tracer, end_of, report, trace

HEAVY = "-n", "aten::linear,aten::addmm,aten::conv2d"
SELECTIONS = pytest.mark.parametrize("selection", [(), HEAVY], ids=["all", "heavy"])


@pytest.fixture(scope="module")
def job():
    with pytorch.start("pypi") as job:
        job.ask("steps.train(1), steps.classify(1), steps.generate([3], 2)")
        yield job


def steps_of(job, request, *options):
    return trace(job, request, "-f", "json", "-v", "step", *options).events


def turns(steps):
    return [step for step in steps if step["attributes"]["extent"] == "turn"]


def shapes(step):
    return [tensor["shape"] for tensor in step["tensors"]]


@SELECTIONS
def test_training(job, selection):
    steps = steps_of(job, "steps.train(6)", *selection)
    found = turns(steps)
    assert steps[-5:] == found
    assert {step["name"] for step in found} == {"Optimizer.step#SGD.step"}
    assert all(shapes(step)[0] == [256, 64] for step in found)
    assert [end_of(step) for step in found[:-1]] == [step["time_ns"] for step in found[1:]]


def test_training_where_ranges_are_not_seen():
    with pytorch.start("debian") as job:
        job.ask("steps.train(1)")
        found = turns(steps_of(job, "steps.train(6)"))
    assert [step["name"] for step in found] == ["optimizer"] * 5


@pytest.mark.parametrize("name", ["forward*", "aten::tanh"])
def test_a_named_step(job, name):
    steps = steps_of(job, "steps.train(6)", "--step", name, *HEAVY)
    assert [step["attributes"]["marked_by"] for step in steps] == ["name"] * 5


@SELECTIONS
def test_resnet(job, selection):
    steps = steps_of(job, "steps.classify(5)", *selection)
    assert [(step["name"], shapes(step)[0]) for step in steps] == [
        ("Sequential", [1, 3, 64, 64])
    ] * 5


@SELECTIONS
def test_prefill_and_decode_come_apart(job, selection):
    steps = steps_of(job, "steps.generate([9, 9, 20], 5)", *selection)
    assert {step["name"] for step in steps} == {"GPT2LMHeadModel"}
    assert list(Counter(str(shapes(step)) for step in steps).values()) == [2, 3 * 4, 1]


@pytest.mark.parametrize("recorded", ["1", "1,step", "step"])
def test_a_capture_gives_each_step_once(job, tmp_path, recorded):
    path = record(job, "steps.classify(4)", tmp_path / "run.tt", "-v", recorded)
    result = report(path, "-v", "step")
    assert result.columns("operation", "name") == [("step", "Sequential")] * 4
    assert not any("warning" in message for message in result.messages)


def test_llama_server(tmp_path):
    model = llama.write_model(tmp_path / "tiny.gguf", 128, 2)
    with llama.Server(model, 1) as server, Tracer(server, "-f", "json", "-v", "step") as tracer:
        answers = [server.complete("abcdefg", 6) for _ in range(2)]
        steps = tracer.stop().events
    tokens = Counter(shapes(step)[1][0] for step in steps)
    timings = answers[0]["timings"]
    assert tokens == {timings["prompt_n"]: 2, 1: 2 * (timings["predicted_n"] - 1)}
