"""--find in ggml."""

import os
import re
from pathlib import Path

import builds
import llama
import pytest
from harness import Target, Tracer, build, trace

SOURCE = Path(__file__).parent / "ggml/nans.c"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    flags = builds.linking(llama.environment(), "-lggml-base")
    builds.tidy(SOURCE, *flags)
    return build(SOURCE, tmp_path_factory.mktemp("ggml") / "nans", *flags)


def let_workers_race(pid):
    """On a processor of their own, they go on while the reporting thread is in the probe."""
    processors = os.sched_getaffinity(0)
    for tid in map(int, os.listdir(f"/proc/{pid}/task")):
        os.sched_setaffinity(tid, [min(processors) if tid == pid else max(processors)])


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_one_element_among_nodes_that_work_in_place(program, threads):
    with Target(program) as target:
        target.ask(f"threads {threads}")
        target.ask("run 1")
        let_workers_race(target.pid)
        result = trace(target, "run 10", "--find", "nan", "-f", "json")
    assert [event["name"] for event in result.events] == ["LOG"] * 5
    for event in result.events:
        assert event["attributes"] == {
            "node": "log-2",
            "inputs": "bias-2",
            "found": "nan",
            "tensor": "out0",
            "count": 1,
            "first": [512, 77],
            "within": "graph",
            "after": "gate-1,mix-2,bias-2",
        }
    assert "scanned 560 tensors of 210 operations" in result.messages[-2]


def test_healthy_llama_server_has_no_finding(tmp_path):
    with llama.Server(llama.write_model(tmp_path / "tiny.gguf", 128, 2), threads=2) as server:
        expected = server.complete("hi", 3)["content"]
        with Tracer(server, "--find", "nan", "-f", "json") as tracer:
            assert server.complete("hi", 3)["content"] == expected
            result = tracer.stop()
    assert not result.events
    assert int(re.search(r"scanned (\d+) tensors", "".join(result.messages))[1]) > 200
