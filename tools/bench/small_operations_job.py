"""Two jobs of small operations, on one thread. A request is `plain` or `profiled`, and the answer
is the median seconds of each, as JSON."""

import json
import sys

import torch
import transformers
from torch_timing import Step, sample


def decoding() -> Step:
    """Eight tokens of distilgpt2, through generate()."""
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=6))
    model.eval()
    prompt = torch.arange(4).view(1, 4)
    options = {"max_new_tokens": 8, "min_new_tokens": 8, "do_sample": False, "pad_token_id": 0}
    return lambda: model.generate(prompt, **options)


def training() -> Step:
    """A step of a transformer encoder with four layers of width 128."""
    layer = torch.nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4)
    optimizer, batch = torch.optim.AdamW(model.parameters()), torch.randn(4, 32, 128)

    def step() -> None:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    return step


def main() -> None:
    torch.set_num_threads(1)
    workloads = {"decoding": (decoding(), 3), "training": (training(), 15)}
    print("ready", flush=True)
    for line in sys.stdin:
        profiled = line.strip() == "profiled"
        answer = {name: sample(step, count, profiled) for name, (step, count) in workloads.items()}
        print(json.dumps(answer), "done", sep="\n", flush=True)


if __name__ == "__main__":
    main()
