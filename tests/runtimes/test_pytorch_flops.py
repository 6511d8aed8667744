"""FLOPs of operations and of whole traces, with torch.utils.flop_counter as the reference."""

import json

import pytest
import pytorch
from harness import report, trace
from test_pytorch import ask, flops, observe

RUN = "flops.run(functions)"


@pytest.fixture(scope="module")
def job():
    with pytorch.start("pypi") as started:
        ask(started, "torch.set_num_threads(3), (flops := __import__('flops'))")
        started.expected = ask(started, "(prepared := flops.prepare(25))[1]")
        ask(started, "(functions := prepared[0]) and 0")
        yield started


def total(result):
    summary = json.loads(result.output)
    return summary["flops"], summary.get("uncounted_operations", 0)


def test_the_outermost_operations_state_all_the_flops(job):
    counted, case = [], []
    for event in observe(job, RUN, "--depth", 1)[0]:
        case.append(event)
        if event["name"] == "aten::eye":
            counted.append(flops(case))
            case = []
    assert len(counted) == len(job.expected) == 300 and all(counted)
    assert [(case, ours) for case, ours in zip(job.expected, counted) if case[1] != ours] == []


def test_a_summary_counts_each_once_whatever_is_selected(job, tmp_path):
    capture, expected = tmp_path / "run.tt", sum(count for _, count in job.expected)
    trace(job, RUN, "-o", capture, "--buffer", "256M", command=["record"])
    for options in [], ["-r", "torch"], ["--depth", 1], ["--depth", 2], ["--by", "thread"]:
        assert total(report(capture, "-s", "-f", "json", *options)) == (expected, 0), options
    kernels = report(capture, "-r", "blas", "-f", "json").events
    assert flops(event for event in kernels if event["tid"] != job.pid) > 0


def test_what_cannot_be_counted_is_said(job):
    """The size of a quantized convolution's filter is in no tensor."""
    ask(job, "(ready := quantized.models())()")
    result = trace(job, "ready()", "-s", "-f", "json", "-r", "torch")
    assert total(result) == (2 * (4 * 8 * 6 + 2 * 144 * 5), 1)


def test_a_fused_layer_is_attention_and_packed_weights_have_no_bytes(job):
    events, _ = observe(job, RUN, "-c", "attention,matmul", "--depth", 1)
    by_name = {event["name"]: event for event in events}
    assert by_name["aten::_transformer_encoder_layer_fwd"]["component"] == "attention"
    assert by_name["quantized::linear_dynamic"]["attributes"].keys() == {"flops"}
