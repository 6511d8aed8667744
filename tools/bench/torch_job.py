"""Answers `plain` or `profiled` with the median seconds of a step of each workload, as JSON."""

import json
import sys

import models
import tensortrace
import torch
import transformers
from torch_timing import Step, sample


def resnet18() -> Step:
    network, _ = models.resnet18(1)
    network.eval()
    image = torch.randn(1, 3, 224, 224)
    return lambda: network(image)


def tiny_operations() -> Step:
    x = torch.ones(4, 4)
    return lambda: [torch.mm(torch.add(x, x).relu_(), x.t()) for _ in range(50)]


def one_token(**sizes: int) -> Step:
    """distilgpt2's next token, after twelve whose keys and values are cached."""
    network = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=6, **sizes))
    network.eval()
    prompt = torch.arange(12).view(1, 12)
    cache, token = network(prompt).cache, prompt[:, :1]

    def step() -> None:
        network(token, cache=cache)
        cache.crop(-1)

    return step


def main() -> None:
    tensortrace.load_bridge("torch")
    workloads = {
        "resnet18": (resnet18(), 5),
        "tiny": (tiny_operations(), 15),
        "token": (one_token(), 7),
        # The same operations with little work in them, where the time added stands out from noise.
        "narrow": (one_token(n_embd=48, vocab_size=256, bos_token_id=0, eos_token_id=0), 25),
    }
    print("ready", flush=True)
    for line in sys.stdin:
        profiled = line.strip() == "profiled"
        answer = {name: sample(step, count, profiled) for name, (step, count) in workloads.items()}
        print(json.dumps(answer), "done", sep="\n", flush=True)


if __name__ == "__main__":
    with torch.inference_mode():
        main()
