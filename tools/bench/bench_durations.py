"""How far durations are from the time that the same work takes untraced, by the program's clock.

Each figure is shown minus true, and then what it would be with the probes' time left in.
"""

import tempfile
from pathlib import Path
from statistics import median
from typing import Any

import pytorch
from figures import differences, interleave, ratios, show
from harness import PROGRAMS, Target, build, trace

ROUNDS, CHILDREN, MS = 7, 100, 30
WAYS = {
    "The header's spans": ("spans", "-r", "paced"),
    "The same in a batch": ("batched", "-r", "paced"),
    "An adapter's spans": ("calls", "-r", "torch"),
    "An adapter's spans in one of the header's": ("mixed", "-r", "paced,torch"),
    "An adapter's spans, hidden by --depth": ("calls", "-r", "torch", "--depth", "1"),
}
TORCH_CALLS = {
    "a leaf, dot of 50,000": ("aten::dot", "torch.dot", "torch.ones(50000), torch.ones(50000)"),
    "a parent, unbind of 100 rows": ("aten::unbind", "torch.unbind", "torch.ones(100, 4)"),
}

Times = dict[str, float]


def typical(events: list[Any], role: str) -> Times:
    if not events:
        return {}
    return {
        role: median(event["duration_ns"] for event in events),
        f"raw {role}": median(event["duration_ns"] + event.get("probe_ns", 0) for event in events),
    }


def show_errors(label: str, role: str, shown: list[Times], true: list[float]) -> None:
    corrected, raw = ([times[key] for times in shown] for key in (role, f"raw {role}"))
    show(f"  {label}, untraced", true, "ns")
    show("    error", differences(corrected, true), "ns")
    show("    error with the probes left in", differences(raw, true), "ns")
    show("    shown / untraced", ratios(corrected, true), "x")


def compare(job: Any, request: str, *options: str) -> None:
    def traced() -> Times:
        events = trace(job, request, "-f", "json", *options).events
        children = [event for event in events if "parent_id" in event]
        parents = [event for event in events if "parent_id" not in event]
        return typical(parents, "parent") | typical(children, "leaf")

    def untraced() -> Times:
        return {"parent": float(job.ask(request)[0].split()[2])}

    times = interleave(ROUNDS, traced=traced, untraced=untraced)
    true = [each["parent"] for each in times["untraced"]]
    if "leaf" in times["traced"][0]:
        show_errors("a leaf", "leaf", times["traced"], [ns / CHILDREN for ns in true])
    show_errors(f"a parent of {CHILDREN}", "parent", times["traced"], true)


def compare_on_torch(job: Any, label: str, name: str, function: str, arguments: str) -> None:
    """The job's clock also takes in the call from Python, and freeing the results."""
    timing = f"seconds(functools.partial({function}, {arguments}), 1)"
    request = f"sorted({timing} for _ in range(101))[50]"

    def traced() -> Times:
        events = trace(job, request, "-f", "json", "-r", "torch").events
        return typical([event for event in events if event["name"] == name], "call")

    def untraced() -> Times:
        return {"call": 1e9 * float(job.ask(request)[-1])}

    times = interleave(3, traced=traced, untraced=untraced)
    show_errors(label, "call", times["traced"], [each["call"] for each in times["untraced"]])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source = PROGRAMS / "paced.cpp"
        program = build(source, Path(folder) / "paced", "-rdynamic", "-fstack-protector-all")
        with Target(program) as job:
            for label, (way, *options) in WAYS.items():
                print(label)
                compare(job, f"{way} {MS}", *options)
    print("Stock PyTorch")
    with pytorch.start("pypi") as job:
        for label, call in TORCH_CALLS.items():
            compare_on_torch(job, label, *call)


if __name__ == "__main__":
    main()
