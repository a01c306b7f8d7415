"""A server's load: the three gauges that matter, from vLLM's 60 KB of Prometheus text."""

import re
from dataclasses import dataclass

_GAUGE = re.compile(
    rb"\nvllm:(num_requests_running|num_requests_waiting|(?:kv|gpu)_cache_usage_perc)"
    rb'(?:\{(?:[^"}]|"(?:[^"\\]|\\.)*")*\})? +([0-9][0-9.eE+-]*)'
)
_CACHE_FULL = 0.97  # any further request would have the engine preempt a running one


@dataclass(frozen=True)
class Load:
    """A server's gauges, which count every client's requests."""

    running: int
    waiting: int
    cache: float = 0  # the share of the KV cache that is in use, on the fullest copy
    copies: int = 1  # of the model, each with a batch of its own

    @property
    def is_crowded(self) -> bool:
        return self.waiting > 0 or self.cache >= _CACHE_FULL


def parse_load(page: bytes) -> Load | None:
    """The sum over data-parallel ranks, or None if this is not vLLM's page."""
    running, waiting, cache = [], [], []
    for name, value in _GAUGE.findall(b"\n" + page):
        if name.endswith(b"running"):
            running.append(float(value))
        elif name.endswith(b"waiting"):
            waiting.append(float(value))
        else:
            cache.append(float(value))
    if not running or not waiting:
        return None
    return Load(round(sum(running)), round(sum(waiting)), max(cache, default=0), len(running))


@dataclass(frozen=True)
class Traffic:
    """The model servers, added up."""

    window: int = 0
    in_flight: int = 0
    running: int | None = None
    waiting: int | None = None
    down: int = 0
