"""Which requests a case serves, and when each is due."""

import os
from functools import lru_cache
from pathlib import Path

from storebench.workloads.inference.kv.settings import KvSettings
from storebench.workloads.inference.requests.request import Prompt, Prompts


def read_trace(path: str, block_tokens: int, is_default: bool = False) -> Prompts:
    changed_ns = os.stat(path).st_mtime_ns if os.path.isfile(path) else 0
    return _read_once(path, block_tokens, is_default, changed_ns)


@lru_cache(maxsize=1)
def _read_once(path: str, block_tokens: int, is_default: bool, changed_ns: int) -> Prompts:
    from storebench.workloads.inference.requests.traces import read_requests  # Not for ranks.

    return read_requests(Path(path), block_tokens, is_default=is_default)


def requests_of(settings: KvSettings) -> tuple[Prompt, ...]:
    if settings.trace:
        return read_trace(settings.trace, settings.block_tokens).items[: settings.requests]
    from storebench.workloads.inference.requests.generator import generate

    per_s = settings.requests_per_s or 1.0
    return generate(
        seed=settings.seed, count=settings.requests, per_s=per_s, block_tokens=settings.block_tokens
    ).items


def due_times_s(settings: KvSettings, requests: tuple[Prompt, ...]) -> list[float]:
    """The arrivals, stretched evenly so that bursts keep their shape."""
    span_s, stretch = requests[-1].arrival_s, 1 / settings.speed
    if settings.requests_per_s and span_s:
        stretch *= len(requests) / settings.requests_per_s / span_s
    return [request.arrival_s * stretch for request in requests]
