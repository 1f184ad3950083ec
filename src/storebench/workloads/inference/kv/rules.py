"""The rules for serving requests from a KV cache."""

from pathlib import Path

from msgspec.structs import replace

from storebench.results.histogram import exact_percentiles
from storebench.results.scoring.attempt import Attempt
from storebench.rules import project
from storebench.rules.rule import Finding, Rule, checked, failed, passed, rule, unchecked
from storebench.units import GIB, decimals, format_seconds, format_size, plain
from storebench.workloads.inference.kv.scoring import BACKLOG_SHARE, replays_of

LATENESS_SHARE = 0.1
_NO_TARGET = "the records do not hold the latency target"

limits_of = project.limits_in(Path(__file__).parents[1] / "limits")


@rule(
    "kv-latency",
    essential=True,
    is_telling=True,
    reason="A cache helps only if reading it is faster than computing the prompt again.",
)
def latency(attempt: Attempt) -> Finding | None:
    """The P99 of a request's wait for its cached blocks is within `kv.latency_target_ms`."""
    if not (replays := replays_of(attempt.windows("serve"))):
        return None
    if not (waits := exact_percentiles(wait for replay in replays for wait in replay.waits_ms)):
        return unchecked("no request read from the storage", "Lower kv.memory_bytes.")
    if (target_ms := replays[0].target_ms) is None:
        return unchecked(_NO_TARGET)
    found = f"P99 of {decimals(waits.p99_ms, 1)} ms (n={waits.count:,})"
    message = f"{found}, against {plain(target_ms)} ms"
    return checked(waits.p99_ms <= target_ms, message, _advice(attempt))


def _advice(attempt: Attempt) -> str:
    if not (probes := replays_of(attempt.windows("probe"))):
        return "Lower kv.requests_per_s, or let --sb-find-max find a rate that holds."
    if any(probe.holds for probe in probes):
        return "The rate held in the search, but not when repeated. Use a lower kv.requests_per_s."
    return "No rate that the search tried held. Start it from a lower kv.requests_per_s."


@rule("kv-backlog", essential=True, reason="Otherwise the writes could not sustain this rate.")
def backlog(attempt: Attempt) -> Finding | None:
    """After the last request arrives, the I/O ends within a tenth of the schedule's length."""
    if not (replays := replays_of(attempt.windows("serve"))):
        return None
    if any(replay.kept_up is None for replay in replays):
        return unchecked("the records do not say when the I/O ended")
    worst = max(replays, key=lambda replay: replay.backlog_s or 0.0)
    backlog_s, allowed_s = worst.backlog_s or 0.0, BACKLOG_SHARE * (worst.schedule_s or 0.0)
    message = f"{format_seconds(backlog_s)} at worst, against {format_seconds(allowed_s)}"
    return checked(bool(worst.kept_up), message, "Lower kv.requests_per_s.")


@rule("kv-schedule", reason="If it is later, the waits measure the client and not the storage.")
def on_schedule(attempt: Attempt) -> Finding | None:
    """The P99 of storebench's own delay in starting requests is within a tenth of the target."""
    windows = [window for window in attempt.windows("serve") if "lateness" in window.latency]
    if not windows:
        return None
    if "target_ms" not in windows[0].values:
        return unchecked(_NO_TARGET)
    late_ms, count = max(
        (w.latency["lateness"].p99_ms, w.latency["lateness"].count) for w in windows
    )
    limit_ms = LATENESS_SHARE * windows[0].total("target_ms")
    message = f"{decimals(late_ms, 1)} ms late at worst (n={count:,}), against {plain(limit_ms)} ms"
    return checked(late_ms <= limit_ms, message, "Use more client cores, or a lower rate.")


@rule(
    "kv-work",
    before_io=True,
    reason="A P99 needs many requests, and a smaller storage tier is read less often.",
)
def enough_work(attempt: Attempt) -> Finding | None:
    """CLOSED serves at least `kv_requests` requests, from a tier of at least `kv_storage_gib`."""
    if attempt.spec.scale < 1 or not (attempt.planned or attempt.phases("serve")):
        return None
    least, asked = limits_of(attempt).figures, attempt.spec.parameters
    requests, bound = asked["kv.requests"], asked["kv.storage_bytes"]
    bounded = isinstance(bound, int)
    message = f"{requests} requests, storage tier: {format_size(bound) if bounded else bound}"
    if requests < least["kv_requests"] or (bounded and bound < least["kv_storage_gib"] * GIB):
        return failed(message, "Raise kv.requests or kv.storage_bytes.", "OPEN")
    return passed(message)


def _held_bytes(attempt: Attempt) -> float | None:
    if attempt.planned:
        bound = attempt.spec.parameters["kv.storage_bytes"]
        return bound if isinstance(bound, int) else None
    return max((window.total("held_bytes") for window in attempt.windows("serve")), default=None)


RULES: tuple[Rule, ...] = (
    replace(enough_work, phase="serve"),
    replace(
        project.larger_than_memory(limits_of, "the KV storage tier", _held_bytes),
        id="kv-size",
        phase="serve",
    ),
    replace(project.cold_reads("serve"), id="kv-cold-reads"),
    project.repeated(limits_of, "serve"),
    latency,
    backlog,
    on_schedule,
)
