"""Latency histograms that merge across threads, ranks and runs."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta, Struct

BUCKETS_PER_DOUBLING = 32
"""Bucket b holds times from 2^(b/32) ns up to the next, so a percentile is within 1.1%."""

Histogram = dict[Annotated[int, Meta(ge=-4096, le=4096)], Annotated[int, Meta(ge=0)]]


class Percentiles(Struct, frozen=True):
    """The distribution of one latency."""

    count: int
    """How many times were recorded."""
    p50_ms: float
    """The median."""
    p95_ms: float
    """The 95th percentile."""
    p99_ms: float
    """The 99th percentile."""
    p999_ms: float
    """The 99.9th percentile."""
    max_ms: float
    """The longest time."""


def merge(histograms: Iterable[Histogram]) -> Histogram:
    total: Counter[int] = Counter()
    for histogram in histograms:
        total.update(histogram)
    return dict(sorted(total.items()))


def percentiles(histogram: Histogram) -> Percentiles | None:
    """Nearest-rank percentiles, or None when nothing was timed."""
    count = sum(histogram.values())
    if not count:
        return None
    wanted = _ranks(count)
    found: list[float] = []
    seen = 0
    for bucket, hits in sorted(histogram.items()):
        seen += hits
        while len(found) < len(wanted) and seen >= wanted[len(found)]:
            found.append(round(2 ** ((bucket + 0.5) / BUCKETS_PER_DOUBLING) / 1e6, 6))
    return Percentiles(count, *found)


def exact_percentiles(times_ms: Iterable[float]) -> Percentiles | None:
    """The same of times that were each kept."""
    ordered = sorted(times_ms)
    if not ordered:
        return None
    return Percentiles(len(ordered), *(ordered[rank - 1] for rank in _ranks(len(ordered))))


def _ranks(count: int) -> list[int]:
    return [-(-count * per_mille // 1000) for per_mille in (500, 950, 990, 999, 1000)]
