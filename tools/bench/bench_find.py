"""What --find costs for each tensor, against the check that one would otherwise add to the job."""

import json
import subprocess
from functools import partial

import pytorch
from figures import differences, interleave, ratios, show
from harness import Target, Tracer

TENSORS = {
    "f32": "torch.ones(4096, 4096)",
    "bf16": "torch.ones(4096, 4096).bfloat16()",
    "transposed f32": "torch.ones(4096, 4096).t()",
}


def seconds(job: Target, expression: str) -> float:
    return float(json.loads(job.ask(f"seconds(lambda: {expression}, 3)")[-1]))


def main() -> None:
    with pytorch.start("pypi") as job:
        job.ask("torch.set_num_threads(1)")
        for label, tensor in TENSORS.items():
            job.ask(f"globals().update(x={tensor})")
            # The two do the same work, but only the first is scanned.
            with Tracer(job, "--find", "nan", "-n", "aten::amax", stdout=subprocess.DEVNULL):
                samples = interleave(
                    5,
                    scanned=partial(seconds, job, "x.amax()"),
                    plain=partial(seconds, job, "x.amin()"),
                    peer=partial(seconds, job, "x.isnan().any()"),
                )
            scan = differences(samples["scanned"], samples["plain"])
            show(f"scan of {label} / isnan().any()", ratios(scan, samples["peer"]), "x")


if __name__ == "__main__":
    main()
