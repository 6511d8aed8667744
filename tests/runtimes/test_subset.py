"""Large libraries where each probe takes a link of its own, as on Linux 6.1."""

import re

import pytorch
from harness import NO_MULTI, Tracer, trace

NOTICE = r"only the main (\d+) of (\d+) (\w+) functions are traced; choose others with -c or -n$"
HEAVY = {"aten::addmm", "aten::mm", "aten::layer_norm", "aten::embedding", "aten::add_", "sgemm"}


def outline(result, names):
    return [(each["name"], each["tensors"]) for each in result.events if each["name"] in names]


def test_pytorch_and_mkl_keep_their_main_functions():
    step = "step('distilgpt2', 'train')()"
    with pytorch.start("conda") as job:
        job.ask(step)
        whole = trace(job, step, "-f", "json", "-r", "torch,blas")
        with Tracer(job, "-f", "json", "-r", "torch,blas", env=NO_MULTI) as tracer:
            job.ask(step)
            part = tracer.stop()
        chosen = trace(job, step, "-f", "json", "-r", "torch", "-n", "aten::t", env=NO_MULTI)

    notices = [match.groups() for line in part.messages if (match := re.search(NOTICE, line))]
    assert sorted(runtime for *_, runtime in notices) == ["blas", "torch"]
    assert all(30 < int(kept) < int(total) for kept, total, _ in notices)
    assert "removing the probes" in part.messages[-2]
    assert (part.status, part.lost) == (0, 0)
    assert {event["status"] for event in part.events} == {"ok"}
    assert outline(part, HEAVY) == outline(whole, HEAVY)
    assert {name for name, _ in outline(part, HEAVY)} == HEAVY

    assert not outline(part, {"aten::t"})
    assert outline(chosen, {"aten::t"}) == outline(whole, {"aten::t"}) != []
    assert not [line for line in whole.messages + chosen.messages if re.search(NOTICE, line)]
