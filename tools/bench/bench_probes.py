"""What the header's probes cost the program that has them."""

import tempfile
from pathlib import Path

from figures import differences, interleave, ratios, show
from harness import ROOT, Target, trace

PROGRAMS = ROOT / "build/tools/bench"
DORMANT_TURNS, TRACED_TURNS, ROUNDS = 100_000_000, 100_000, 15


def nanoseconds(answer: list[str]) -> float:
    return int(answer[0]) / 1000


def measure(target: Target, output: Path) -> dict[str, list[float]]:
    def untraced(loop: str) -> float:
        return nanoseconds(target.ask(f"{loop} {DORMANT_TURNS}"))

    def traced(loop: str, turns: int, component: str = "matmul") -> float:
        result = trace(target, f"{loop} {turns}", "-c", component, "-o", output)
        assert result.shown == (turns if component == "matmul" else 0)
        return nanoseconds(result.answer)

    def empty_uprobe() -> float:
        site = PROGRAMS / "probe_costs", "bare_site"
        with Target(PROGRAMS / "empty_uprobe", target.pid, *site):
            return nanoseconds(target.ask(f"bare {TRACED_TURNS}"))

    return interleave(
        ROUNDS,
        loop=lambda: untraced("empty"),
        dormant=lambda: untraced("spans"),
        unselected=lambda: traced("spans", DORMANT_TURNS, "pooling"),
        uprobe=empty_uprobe,
        span=lambda: traced("spans", TRACED_TURNS),
        batched=lambda: traced("batch", TRACED_TURNS),
    )


def main() -> None:
    with Target(PROGRAMS / "probe_costs") as target, tempfile.TemporaryDirectory() as folder:
        ns = measure(target, Path(folder) / "lines.csv")
    show("Dormant site, over an empty loop", differences(ns["dormant"], ns["loop"]), "ns", 1)
    show("Unselected site, over an empty loop", differences(ns["unselected"], ns["loop"]), "ns", 3)
    show("Empty uprobe", ns["uprobe"], "ns")
    show("Span with two tensors, to a file, none lost", ns["span"], "ns")
    show("  in empty uprobes", ratios(ns["span"], ns["uprobe"]), "x", 1.5)
    show("The same in a batch scope", ns["batched"], "ns")
    show("  in empty uprobes", ratios(ns["batched"], ns["uprobe"]), "x")


if __name__ == "__main__":
    main()
