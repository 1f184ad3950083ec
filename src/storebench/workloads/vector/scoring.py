"""The figures of vector search. Every latency is that of one query."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from storebench import Attempt, Curve, Measurement
from storebench.workloads.vector.blocks import PROBE, QUIET, SEARCH, UPDATE
from storebench.workloads.vector.engines.choice import GRAPH
from storebench.workloads.vector.load import QUERY
from storebench.workloads.vector.served import least_cold, served_blocks
from storebench.workloads.vector.settings import VectorSettings

INDEX_BYTES = "index_bytes"
GIB = 1 << 30
LEAST_BUILD_S = 5
"""A shorter build is one noisy sample, so it is not a headline, and the gate ignores it."""
NO_RECALL = "graph emulates the I/O of a search, and so has no recall"


def within_target(total: Callable[[str], float]) -> bool:
    """The P99 is within the target just when at most one query in a hundred is past it."""
    return total("late") <= (total("queries") + total("unsent")) // 100


def holds(total: Callable[[str], float]) -> bool:
    return not total("behind") and within_target(total)


def searched(attempt: Attempt, counter: str) -> float:
    """A counter's total over all the scored blocks."""
    return sum(_totals(attempt, SEARCH, counter))


def measure(attempt: Attempt) -> dict[str, Measurement]:
    measured = _build(attempt) if attempt.windows("build") else {}
    if attempt.windows(SEARCH):
        measured |= _search(attempt) | _recall(attempt) | _reads(attempt) | _highest(attempt)
    return measured | (_update(attempt) if attempt.windows(UPDATE) else {})


def curve(attempt: Attempt) -> Curve | None:
    points: list[dict[str, Any]] = [
        {
            "offered_per_s": window.total("offered") / window.total("schedule_s"),
            "queries_per_s": window.total("queries") / max(window.values["sending_s"]),
            "p99_ms": window.latency[QUERY].p99_ms,
            "holds": holds(window.total),
            "count": window.latency[QUERY].count,
            "p50_ms": window.latency[QUERY].p50_ms,
            "p95_ms": window.latency[QUERY].p95_ms,
        }
        for window in attempt.windows(PROBE)
    ]
    points.sort(key=lambda point: point["offered_per_s"])
    labels = ("Offered/s", "Queries/s", "Query P99, ms", "Holds", "Queries timed")
    return Curve(labels, tuple(points)) if points else None


def _build(attempt: Attempt) -> dict[str, Measurement]:
    window = attempt.windows("build")[-1]
    size_bytes = next(filter(None, (run.fact(INDEX_BYTES) for run in attempt.runs)), None)
    build_s = (window.duration_s or 0) - window.total("source_s")
    leads = not attempt.windows(SEARCH)
    return {
        "build_s": Measurement(build_s, headline=leads and build_s >= LEAST_BUILD_S),
        "index_gib": Measurement(size_bytes and size_bytes / GIB, headline=leads),
        "vectors": Measurement(attempt.spec.settings(VectorSettings).count),
    }


def _search(attempt: Attempt) -> dict[str, Measurement]:
    # At a fixed rate, the wait for the last answers is no part of the time.
    times_s = [max(w.values.get("sending_s", [w.duration_s or 0])) for w in attempt.windows(SEARCH)]
    source, rate = least_cold(attempt), _ratio(_totals(attempt, SEARCH, "queries"), times_s)
    settings = attempt.spec.settings(VectorSettings)
    index = f"{settings.engine} on {settings.count:,} vectors of {settings.dimensions} dimensions"
    if source and source.by == "memory":
        rate = replace(rate, remark=f"ANSWERED FROM MEMORY: {source.reason}")
    timed, unsent = searched(attempt, "queries"), searched(attempt, "unsent")
    p99 = attempt.percentile(SEARCH, QUERY, 99)
    if unsent:
        remark = f"{unsent:.0f} queries were never sent, so the latencies are lower bounds"
        p99 = replace(p99, remark=remark)
    elif timed < 100:
        p99 = replace(p99, remark=f"the P99 is just the slowest of {timed:.0f} queries")
    return {
        "queries_per_s": rate,
        "query_p99_ms": p99,
        "queries": Measurement(round(timed), remark=index),
        "offered_per_s": _ratio(*(_totals(attempt, SEARCH, n) for n in ("offered", "schedule_s"))),
    }


def _recall(attempt: Attempt) -> dict[str, Measurement]:
    if attempt.spec.settings(VectorSettings).engine == GRAPH:
        return {"recall_at_10": Measurement(remark=NO_RECALL)}
    return {}  # The test reports it.


def _reads(attempt: Attempt) -> dict[str, Measurement]:
    windows, queries = attempt.windows(SEARCH), _totals(attempt, SEARCH, "queries")
    fetched = [block.size_bytes for block in served_blocks(attempt)]
    measured = {"device_bytes_per_query": Measurement()}
    if None not in fetched:
        measured["device_bytes_per_query"] = _ratio([size or 0 for size in fetched], queries)
    if attempt.spec.settings(VectorSettings).engine == GRAPH:
        reads = [window.latency["read"].count if window.read_bytes else 0 for window in windows]
        measured["rounds_per_query"] = _ratio([w.operations or 0 for w in windows], queries)
        measured["reads_per_query"] = _ratio(reads, queries)
        measured["reads_per_s"] = _ratio(reads, [window.duration_s or 0 for window in windows])
        if any(reads):
            measured["read_p50_ms"] = attempt.percentile(SEARCH, "read", 50)
    return measured


def _highest(attempt: Attempt) -> dict[str, Measurement]:
    if not (tried := curve(attempt)):
        return {}
    most = max((point["offered_per_s"] for point in tried.points if point["holds"]), default=0.0)
    target_ms = attempt.spec.settings(VectorSettings).p99_target_ms
    remark = ""
    if not most:
        remark = f"no rate kept the P99 within {target_ms:g} ms, so the search ran as a closed loop"
    elif not holds(partial(searched, attempt)):
        remark = f"that rate kept the P99 within {target_ms:g} ms at first, but not when scored"
    return {"max_queries_per_s": Measurement(most, remark=remark)}


def _update(attempt: Attempt) -> dict[str, Measurement]:
    quiet, busy = (attempt.percentile(block, QUERY, 99) for block in (QUIET, UPDATE))
    pairs = tuple(b / q for b, q in zip(busy.samples, quiet.samples, strict=False))
    measured = {
        "update_query_p99_ms": busy,
        "quiet_query_p99_ms": quiet,
        "update_tail_ratio": Measurement((busy.value or 0) / (quiet.value or 1), pairs),
        "inserts_per_s": _ratio(*(_totals(attempt, UPDATE, n) for n in ("inserts", "inserting_s"))),
    }
    if attempt.spec.settings(VectorSettings).engine == GRAPH:
        merged_gib = [size / GIB for size in _totals(attempt, UPDATE, "merged_bytes")]
        rate = _ratio(merged_gib, [window.duration_s or 0 for window in attempt.windows(UPDATE)])
        remark = "" if rate.value else "the update blocks were too short for the merge to write"
        measured["merge_gib_per_s"] = replace(rate, remark=remark)
    return measured


def _totals(attempt: Attempt, block: str, counter: str) -> list[float]:
    return [window.total(counter) for window in attempt.windows(block)]


def _ratio(amounts: Sequence[float], bases: Sequence[float]) -> Measurement:
    """The ratio of the sums, with each block's own ratio as a sample."""
    samples = tuple(amount / base for amount, base in zip(amounts, bases, strict=True) if base)
    return Measurement(sum(amounts) / sum(bases), samples) if samples else Measurement()
