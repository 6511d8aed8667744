"""Spans, tensor dumps and bridges that stay dormant until tensortrace attaches.

with tensortrace.span("step", batch=32):
    logits = model(tokens)
    tensortrace.dump("logits", logits)
"""

from ._bridges import load_bridge
from ._probes import dump, span

__all__ = ["dump", "load_bridge", "span"]
