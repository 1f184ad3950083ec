"""The KV cache: a request counts once for the job, and waits as long as its slowest rank."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from storebench.results.histogram import exact_percentiles
from storebench.results.run import Curve, JobWindow, PhaseRecord
from storebench.results.scoring import measures
from storebench.results.scoring.attempt import Attempt, Latency, Measurement

WAIT_PREFIX = "wait_s."
"""Followed by a request's number, this names the counter of its wait for its blocks."""
BACKLOG_SHARE = 0.1
"""Storage has kept up if its I/O ends within this share of the schedule after the last arrival."""

_COUNTS = {
    "kv_requests": "requests",
    "kv_hits": "hits",
    "kv_storage_hits": "storage_hits",
    "kv_block_references": "references",
    "kv_evictions": "evictions",
}


class Replay(Struct, frozen=True, kw_only=True):
    """One window's load, and how the storage bore it. None marks a counter that is absent."""

    requests: float | None
    schedule_s: float | None
    backlog_s: float | None
    target_ms: float | None
    waits_ms: list[float]
    """The waits of the requests that read from the storage."""

    @classmethod
    def of(cls, values: Mapping[str, Sequence[float]]) -> "Replay":
        job = {name: max(by_rank) for name, by_rank in values.items() if by_rank}
        return cls(
            requests=job.get("requests"),
            schedule_s=job.get("schedule_s"),
            backlog_s=job.get("backlog_s"),
            target_ms=job.get("target_ms"),
            waits_ms=[1000 * s for name, s in job.items() if name.startswith(WAIT_PREFIX)],
        )

    @property
    def offered_per_s(self) -> float | None:
        return self.requests / self.schedule_s if self.requests and self.schedule_s else None

    @property
    def kept_up(self) -> bool | None:
        if self.backlog_s is None or self.schedule_s is None:
            return None
        return self.backlog_s <= BACKLOG_SHARE * self.schedule_s

    @property
    def holds(self) -> bool:
        if not self.kept_up or self.target_ms is None:
            return False
        waits = exact_percentiles(self.waits_ms)
        return waits is None or waits.p99_ms <= self.target_ms


def replays_of(windows: Iterable[JobWindow]) -> list[Replay]:
    return [Replay.of(window.values) for window in windows]


def measure(phases: Sequence[PhaseRecord]) -> dict[str, Measurement]:
    """Counts are those of one replay, since every replay does the same work."""
    windows = measures.windows_of(phases, "serve")
    replays = replays_of(windows)
    durations_s = [window.duration_s for window in windows]
    first = windows[0].values if windows else {}
    measured = {
        name: Measurement(round(sum(first[counter])) if counter in first else None)
        for name, counter in _COUNTS.items()
    }
    hits, references = measured["kv_hits"].value, measured["kv_block_references"].value
    waits = exact_percentiles(wait for replay in replays for wait in replay.waits_ms)
    each = measures.known(exact_percentiles(replay.waits_ms) for replay in replays)
    measured["kv_p99_ms"] = Latency(waits, each).at(99) if waits else Measurement()
    for direction in ("read", "write"):
        measured[f"kv_{direction}_gib_per_s"] = measures.gib_per_s(windows, direction)
    probes = replays_of(measures.windows_of(phases, "probe"))
    held = [probe.offered_per_s or 0.0 for probe in probes if probe.holds]
    is_known = probes and all(None not in (p.kept_up, p.target_ms, p.requests) for p in probes)
    return measured | {
        "kv_hit_percent": Measurement(
            100 * hits / references if references and hits is not None else None
        ),
        "kv_waiting_requests": Measurement(len(replays[0].waits_ms) if replays else None),
        "kv_requests_per_s": measures.rate((r.requests for r in replays), durations_s),
        "kv_offered_per_s": Measurement(replays[0].offered_per_s if replays else None),
        "kv_backlog_s": measures.mean(replay.backlog_s for replay in replays),
        "kv_lateness_p99_ms": measures.p99_ms(phases, "serve", "lateness"),
        "kv_max_requests_per_s": Measurement(max(held, default=0.0) if is_known else None),
    }


def curve(attempt: Attempt) -> Curve | None:
    probes = replays_of(attempt.windows("probe"))
    points = tuple(map(_point, sorted(probes, key=lambda probe: probe.offered_per_s or 0.0)))
    labels = ("Requests/s", "KV wait P99, ms", "Backlog, s", "Waits timed")
    return Curve(labels, points) if points else None


def _point(probe: Replay) -> dict[str, float | None]:
    waits = exact_percentiles(probe.waits_ms)
    return {
        "offered_per_s": probe.offered_per_s,
        "p99_ms": waits.p99_ms if waits else None,
        "backlog_s": probe.backlog_s,
        "count": len(probe.waits_ms),
        "p50_ms": waits.p50_ms if waits else None,
        "p95_ms": waits.p95_ms if waits else None,
    }
