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
