"""What a plain summary costs jobs whose operations are small, beside torch.profiler."""

import tempfile
from functools import partial
from pathlib import Path

from bench_torch import ask, column, start, traced
from figures import interleave, ratios, show

ROUNDS = 9
JOB = Path(__file__).with_name("small_operations_job.py")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, start(Path(folder), JOB) as job:
        ask(job, "profiled")
        samples = interleave(
            ROUNDS,
            untraced=partial(ask, job),
            summary=partial(traced, job, "-s"),
            by_line=partial(traced, job, "--by", "line"),
            profiler=partial(ask, job, "profiled"),
        )
    for workload in "decoding", "training":
        seconds = {way: column(samples, way, workload) for way in samples}
        show(f"PyTorch, {workload}, untraced", [1000 * each for each in seconds["untraced"]], "ms")
        show("  -s / untraced, none lost", ratios(seconds["summary"], seconds["untraced"]), "x")
        show("  --by line / untraced", ratios(seconds["by_line"], seconds["untraced"]), "x")
        show("  torch.profiler / untraced", ratios(seconds["profiler"], seconds["untraced"]), "x")


if __name__ == "__main__":
    main()
