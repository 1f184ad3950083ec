"""The rules of vector search."""

from functools import partial

from storebench import Attempt, Finding, checked, rule, unchecked, warned
from storebench.workloads.vector.blocks import SEARCH
from storebench.workloads.vector.engines.choice import GRAPH
from storebench.workloads.vector.presets import PRESETS, changes
from storebench.workloads.vector.scoring import NO_RECALL, searched, within_target
from storebench.workloads.vector.served import least_cold
from storebench.workloads.vector.settings import FIND_MAX, VectorSettings

RECALL_FLOOR = 0.9
LEAST_QUERIES = 1000

_TUNING = ("engine", "shards", "clients", "beam_width", "queries_per_s", "p99_target_ms")
_HELD_BY_RECALL = ("seed", "degree", "build_list", "partitions", "search_list", "probes")
_FOR_RECALL = {"lancedb": "vector.probes", "pgvector": "vector.degree and vector.build_list"}
_MAY_RISE = ("duration_s", "repeats", "recall_queries")


@rule(
    "recall",
    essential=True,
    is_telling=True,
    reason="Without a floor, an engine could raise its rate by giving wrong answers.",
)
def recall(attempt: Attempt) -> Finding | None:
    """A real engine returns at least 90% of the exact ten nearest neighbours, on average."""
    if not attempt.windows(SEARCH):
        return None
    if (engine := attempt.spec.settings(VectorSettings).engine) == GRAPH:
        return warned(NO_RECALL)
    if (found := attempt.metrics.get("recall_at_10")) is None:
        return unchecked("the search did not finish")
    message = (
        f"{found:.4f} over {attempt.metrics['recall_queries']:.0f} queries, "
        f"against {RECALL_FLOOR:.2f}"
    )
    return checked(
        found >= RECALL_FLOOR, message, f"Raise vector.search_list, or {_FOR_RECALL[engine]}."
    )


@rule(
    "storage-served",
    essential=True,
    is_telling=True,
    reason="A search that is answered from memory says nothing about the storage.",
)
def storage_served(attempt: Attempt) -> Finding | None:
    """The storage served over half of the bytes that a search read, and at least 4 KiB a query."""
    if not (source := least_cold(attempt)):
        return None
    if source.by == "unknown":
        return unchecked(source.reason, "Confirm it from the server's own counters.")
    settings = attempt.spec.settings(VectorSettings)
    advice = "Use storage that is not the client's memory."
    if settings.cache or settings.cached_nodes:
        advice = f"Leave out vector.{'cache' if settings.cache else 'cached_nodes'}."
    return checked(source.by == "storage", f"served from {source.by}: {source.reason}", advice)


@rule("kept-up", is_telling=True, reason="A longer delay means that a queue was building up.")
def offered_load(attempt: Attempt) -> Finding | None:
    """At a fixed rate, each block sends its last query at most a tenth of a block late."""
    windows = [window for window in attempt.windows(SEARCH) if window.total("offered")]
    if not windows or "queries_per_s" not in (scores := attempt.metrics):
        return None
    first = "Search again" if FIND_MAX in attempt.spec.parameters else "Lower vector.queries_per_s"
    return checked(
        not any(window.total("behind") for window in windows),
        f"{scores['queries_per_s']:.1f} of {scores['offered_per_s']:.1f} queries a second",
        f"{first}, or raise vector.clients.",
    )


@rule("p99-target", is_telling=True, reason="A rate is of use only at a latency that users accept.")
def p99_target(attempt: Attempt) -> Finding | None:
    """If you set `vector.p99_target_ms` without `--sb-find-max`, the P99 is within it."""
    target_ms = attempt.spec.overrides.get("vector.p99_target_ms")
    p99_ms = attempt.metrics.get("query_p99_ms")
    if target_ms is None or p99_ms is None or FIND_MAX in attempt.spec.parameters:
        return None
    count = attempt.metrics.get("query_count") or 0
    return checked(
        within_target(partial(searched, attempt)),
        f"P99 of {p99_ms:.1f} ms (n={count:,.0f}), against {target_ms:g} ms",
        "--sb-find-max finds a rate that holds.",
    )


@rule("query-count", reason="With fewer, the P99 rests on a handful of slow queries.")
def query_count(attempt: Attempt) -> Finding | None:
    """A CLOSED result times at least 1,000 queries."""
    if (count := attempt.metrics.get("queries")) is None:
        return None
    message = f"{count:.0f} queries, against {LEAST_QUERIES}"
    return checked(count >= LEAST_QUERIES, message, "Raise vector.duration_s.", "OPEN")


@rule("preset", before_io=True, reason="Results compare only when the work is the same.")
def preset(attempt: Attempt) -> Finding:
    """A CLOSED result runs a preset in full, and tunes only the client or a real index."""
    spec, settings = attempt.spec, attempt.spec.settings(VectorSettings)
    if spec.model not in PRESETS:
        return checked(False, f"{spec.model} is not a preset", f"Use {', '.join(PRESETS)}.", "OPEN")
    free = (*_TUNING, *_HELD_BY_RECALL * (settings.engine != GRAPH))
    changed = [
        f"vector.{name}"
        for name, usual in changes(spec).items()
        if name not in free and (name not in _MAY_RISE or getattr(settings, name) < usual)
    ]
    message = f"{spec.model} with changes to {', '.join(changed)}" if changed else spec.model
    advice = "Use --sb-scale=1 and the preset's values, or --sb-division=open."
    return checked(not changed, message, advice, "OPEN")


RULES = (preset, recall, storage_served, offered_load, p99_target, query_count)
