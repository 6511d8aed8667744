"""--max-overhead on a real PyTorch, whose thousands of probes go out and come back."""

import pytorch
from harness import Tracer, wait_until

STEP = "lambda x=torch.ones(4, 4): functional.linear(x, x, x[0])"


def test_nesting_holds_across_windows():
    with pytorch.start("pypi") as job:

        def probed():
            return job.ask(f"[seconds({STEP}, 100), has_breakpoint('mm')][1]")[-1] == "true"

        assert not probed()
        options = "--max-overhead", "15%", "-r", "torch", "-f", "json", "--buffer", "256M"
        with Tracer(job, *options) as tracer:
            wait_until(lambda: not probed())
            wait_until(lambda: probed() and b"stands_for" in tracer.written())
            wait_until(lambda: not probed())
            result = tracer.stop()
    assert (result.status, result.lost) == (0, 0), result.messages
    events = result.events
    assert sum(event["kind"] == "gap" for event in events) >= 2
    assert {event["status"] for event in events} == {"ok"}
    depths = {(event["name"], event.get("depth")) for event in events}
    assert {
        pair for pair in depths if pair[0] in ("aten::linear", "aten::addmm", "aten::transpose")
    } == {
        ("aten::linear", 0),
        ("aten::addmm", 1),
        ("aten::transpose", 2),
    }
