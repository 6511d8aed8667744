"""What tracing costs llama.cpp: the time to generate a token, traced against untraced."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import installs
import llama
from figures import differences, interleave, ratios, show
from harness import Tracer
from tracers import stop_whole

ROUNDS, TOKENS = 31, 12
THREADS = min(len(os.sched_getaffinity(0)), 8)
LAYERS = 28


def write_model(width: int, folder: Path) -> None:
    folder.mkdir()
    llama.write_model(folder / "model.gguf", width, LAYERS)


def token_ms(server: Any) -> float:
    return float(server.complete("hi", TOKENS)["timings"]["predicted_per_token_ms"])


def traced_token_ms(server: Any, *options: str) -> float:
    with Tracer(server, *options) as tracer:
        milliseconds = token_ms(server)
        assert stop_whole(tracer) >= TOKENS
    return milliseconds


def compare(title: str, width: int, target: float = 0) -> None:
    folder = installs.cached(f"llama-model-{width}", LAYERS, partial(write_model, width))
    with llama.Server(folder / "model.gguf", THREADS) as server:
        token_ms(server)
        ms = interleave(
            ROUNDS,
            untraced=lambda: token_ms(server),
            nodes=lambda: traced_token_ms(server),
            graphs=lambda: traced_token_ms(server, "-c", "graph"),
        )
    show(f"llama.cpp, {title}, {THREADS} threads: a token", ms["untraced"], "ms")
    show("  added by tracing every node, none lost", differences(ms["nodes"], ms["untraced"]), "ms")
    show("  every node / untraced", ratios(ms["nodes"], ms["untraced"]), "x", target)
    show("  -c graph / untraced", ratios(ms["graphs"], ms["untraced"]), "x")


def main() -> None:
    compare("138M weights", 640, target=1.04)
    # This build has no AVX, which flatters the ratio above. The same nodes with little work in them
    # show what a faster build would pay.
    compare("as many nodes, 6M weights", 128)


if __name__ == "__main__":
    main()
