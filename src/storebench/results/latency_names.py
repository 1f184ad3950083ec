"""Every latency has the same four metrics: its P50, P95 and P99, and the count behind them."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from storebench.results.metrics import Metric

PERCENTS = (50, 95, 99)
_NAME = re.compile(r"(.*_|)p(?:50|95|99)_ms(_.*|)")
_IN_LABEL = re.compile(r"\b([pP])(?:50|95|99)\b")


class LatencyNames(NamedTuple):
    p50: str
    p95: str
    p99: str
    timed: str
    """The name of the count."""


@lru_cache(maxsize=4096)
def latency_names(name: str) -> LatencyNames | None:
    """For a name such as `read_p99_ms` or `kv_p50_ms_alone`."""
    if not (found := _NAME.fullmatch(name)):
        return None
    parts = (*(f"p{percent}_ms" for percent in PERCENTS), "count")
    return LatencyNames(*(found[1] + part + found[2] for part in parts))


def latency_label(metric: Metric) -> str:
    """What was timed, without the percentile."""
    return " ".join(_IN_LABEL.sub("", metric.label).split())


def with_whole_latencies(metrics: Mapping[str, Metric]) -> dict[str, Metric]:
    """Adds what each percentile lacks of its four. They stand together, where the first stood."""
    whole: dict[str, Metric] = {}
    for name, metric in metrics.items():
        if name in whole:
            continue
        if (names := latency_names(name)) is None:
            whole[name] = metric
            continue
        for other, like in zip(names, _like(metric), strict=True):
            whole[other] = metrics.get(other, like)
    return whole


@lru_cache(maxsize=4096)
def _like(metric: Metric) -> tuple[Metric, ...]:
    label = metric.label if _IN_LABEL.search(metric.label) else f"{metric.label} P99"
    plain = replace(metric, headline=False, optional=True, against=UNSET)
    points = (replace(plain, label=_IN_LABEL.sub(rf"\g<1>{p}", label)) for p in PERCENTS)
    return *points, replace(plain, label=_IN_LABEL.sub("count", label), unit="", better=None)
