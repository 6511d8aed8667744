"""What tracing costs llama.cpp: the time to generate a token, traced against untraced."""

import os
from pathlib import Path
from typing import Any

import installs
import llama
from figures import interleave, ratios, show
from harness import Tracer
from tracers import stop_whole

ROUNDS, TOKENS = 21, 16
THREADS = min(len(os.sched_getaffinity(0)), 8)
WIDTH, LAYERS = 640, 28  # 138 million weights; SmolLM2-135M is 576 by 30


def write_model(folder: Path) -> None:
    folder.mkdir()
    llama.write_model(folder / "model.gguf", WIDTH, LAYERS)


def token_ms(server: Any) -> float:
    return float(server.complete("hi", TOKENS)["timings"]["predicted_per_token_ms"])


def traced_token_ms(server: Any, *options: str) -> float:
    with Tracer(server, *options) as tracer:
        milliseconds = token_ms(server)
        assert stop_whole(tracer) >= TOKENS
    return milliseconds


def main() -> None:
    model = installs.cached("llama-138m", (WIDTH, LAYERS), write_model) / "model.gguf"
    with llama.Server(model, THREADS) as server:
        token_ms(server)
        ms = interleave(
            ROUNDS,
            untraced=lambda: token_ms(server),
            nodes=lambda: traced_token_ms(server),
            graphs=lambda: traced_token_ms(server, "-c", "graph"),
        )
    show(f"llama.cpp, 138M weights, {THREADS} threads: a token", ms["untraced"], "ms")
    show("  every node / untraced, none lost", ratios(ms["nodes"], ms["untraced"]), "x", 1.04)
    show("  -c graph / untraced", ratios(ms["graphs"], ms["untraced"]), "x")


if __name__ == "__main__":
    main()
