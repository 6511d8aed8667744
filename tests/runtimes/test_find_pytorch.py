"""--find in stock PyTorch."""

import re

import pytest
import pytorch
from harness import trace

NANS = "__import__('nans')"


@pytest.fixture(scope="module", params=["pypi", "debian"])
def job(request):
    with pytorch.start(request.param) as started:
        yield started


def find(job, request, sought="nan"):
    job.ask(request)
    return trace(job, request, "--find", sought, "-f", "json")


def outline(findings):
    return [(e["name"], e["attributes"]["count"], e["attributes"]["first"]) for e in findings]


def test_one_element_in_the_middle_of_a_model(job):
    findings = find(job, f"{NANS}.planted_transformer()()").events
    assert outline(findings) == [("aten::sqrt_", 1, [1, 2, 3])]
    assert [tensor["shape"] for tensor in findings[0]["tensors"]] == [[2, 5, 32]] * 2
    assert "aten::mul" in findings[0]["attributes"]["after"].split(",")
    assert not {"unscanned", "overwritten"} & findings[0]["attributes"].keys()


def test_innermost_operation_is_named_with_those_around_it(job):
    findings = find(job, f"{NANS}.broken_resnet()()").events
    assert outline(findings) == [("aten::native_batch_norm", 16, [0, 17, 0, 0])]
    assert findings[0]["attributes"]["within"] == "aten::batch_norm>aten::_batch_norm_impl_index"


@pytest.mark.parametrize("mode", ["infer", "train"])
def test_healthy_distilgpt2_has_no_finding_though_fresh_memory_is_all_nan(job, mode):
    result = find(job, f"{NANS}.poisoned(step('distilgpt2', '{mode}'))")
    assert not result.events
    assert int(re.search(r"scanned (\d+) tensors", "".join(result.messages))[1]) > 300
    assert not [line for line in result.messages if "came from outside" in line]


def test_uninitialised_memory_is_no_finding(job):
    assert not find(job, f"{NANS}.poisoned({NANS}.uninitialised)").events


def test_strided_in_place_and_out(job):
    assert outline(find(job, f"{NANS}.layouts()").events) == [
        *[("aten::log_", 1, [1, 4])] * 3,
        ("aten::log", 2, [1]),
    ]


@pytest.mark.parametrize("job", ["pypi-2.4"], indirect=True)
def test_an_operation_of_torchscript(job):
    job.ask(r"(unit := torch.jit.CompilationUnit('def f(x):\n  return torch.log(x)\n'))")
    findings = find(job, "unit.f(torch.tensor([1.0, -1.0]))").events
    assert outline(findings) == [("aten::log", 1, [1])]


def test_overflow_in_a_conversion(job):
    (finding,) = find(job, f"{NANS}.overflow()", "inf").events
    assert outline([finding]) == [("aten::copy_", 1, [1])]
    assert finding["tensors"][-1]["dtype"] == "f16"


@pytest.fixture(scope="module")
def recent_job():
    with pytorch.start("pypi") as started:
        yield started


def blamed(result):
    return [(event["name"], event["attributes"]["found"]) for event in result.events]


def test_memory_that_deterministic_mode_fills_is_no_finding(recent_job):
    assert blamed(find(recent_job, f"{NANS}.deterministic()")) == [("aten::log", "nan")]


def test_a_fill_that_the_program_asks_for_is_a_finding(job):
    assert blamed(find(job, f"{NANS}.fills()")) == [("aten::full", "nan"), ("aten::fill_", "nan")]


def test_the_scratch_memory_of_ctc_loss_is_no_finding(job):
    result = find(job, f"{NANS}.poisoned({NANS}.ctc)", "nan,inf")
    assert blamed(result) == []
    assert not [line for line in result.messages if "came from outside" in line]


def test_the_scratch_memory_of_ctc_loss_hides_no_finding(job):
    result = find(job, f"{NANS}.poisoned(lambda: {NANS}.ctc(1))", "nan,inf")
    assert blamed(result) == [("aten::_ctc_loss", "inf"), ("aten::_ctc_loss_backward", "nan")]
    assert result.events[0]["attributes"]["tensor"] == "out0"


@pytest.mark.parametrize(("place", "seen"), [(10, "in10"), (400, "out0"), (599, "out0")])
def test_a_list_that_is_cut_gets_no_blame(job, place, seen):
    result = find(job, f"{NANS}.long_list({place})()")
    assert blamed(result) == []
    assert "1 operations had more inputs than can be scanned" in result.messages[-3]
    assert result.messages[-2].endswith(f"first seen in {seen} of aten::cat")


@pytest.mark.parametrize("order", [1, 2])
def test_tensors_that_torch_func_wraps_are_scanned(recent_job, order):
    assert blamed(find(recent_job, f"{NANS}.gradient({order}, 1.0)")) == []
    findings = find(recent_job, f"{NANS}.gradient({order})").events
    assert outline(findings[:1]) == [("aten::div", 1, [1, 1])]
    assert "unscanned" not in findings[0]["attributes"]


def test_an_overflow_and_the_nan_that_it_leads_to(job):
    result = find(job, f"{NANS}.softmax_by_hand()", "nan,inf")
    assert blamed(result) == [("aten::exp", "inf"), ("aten::div", "nan")]
