"""What tracing costs llama.cpp: the time to generate a token, traced against untraced."""

import os
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

import figures
import llama
from harness import Tracer

ROUNDS, TOKENS = 7, 24
THREADS = min(len(os.sched_getaffinity(0)), 8)
MODELS = {"large nodes": (1024, 2), "small nodes": (128, 8)}  # width and layers


def token_ms(server: Any) -> float:
    return float(server.complete("hi", TOKENS)["timings"]["predicted_per_token_ms"])


def traced_token_ms(server: Any, *options: str) -> float:
    with Tracer(server, *options) as tracer:
        milliseconds = token_ms(server)
        result = tracer.stop()
    assert result.shown >= TOKENS and not result.lost, result.messages
    return milliseconds


def compare(label: str, server: Any) -> None:
    token_ms(server)
    times = figures.interleave(
        ROUNDS,
        untraced=lambda: token_ms(server),
        nodes=lambda: traced_token_ms(server),
        graphs=lambda: traced_token_ms(server, "-c", "graph"),
    )
    print(f"llama.cpp, {label}: {median(times['untraced']):.2f} ms a token on {THREADS} threads")
    for name, what in (("nodes", "every node"), ("graphs", "-c graph")):
        figures.show(f"  {what} / untraced", figures.ratios(times[name], times["untraced"]), "x")


with tempfile.TemporaryDirectory() as folder:
    for label, (width, layers) in MODELS.items():
        model = llama.write_model(Path(folder) / "model.gguf", width, layers)
        with llama.Server(model, THREADS) as server:
            compare(label, server)
