"""This project's rules for the pipeline."""

from collections import Counter
from pathlib import Path

from storebench.results.modes import TAIL
from storebench.results.run import JobWindow
from storebench.results.scoring.attempt import Attempt
from storebench.rules import project
from storebench.rules.rule import Finding, checked, rule, unchecked
from storebench.units import decimals, plain
from storebench.workloads.ingestion.rules import files_written
from storebench.workloads.pipeline.scoring import STAGES
from storebench.workloads.pipeline.stages import ALONE, TOGETHER
from storebench.workloads.training.epochs import DEFAULT_FLOOR

limits_of = project.limits_in(Path(__file__).with_name("limits"))


def _setting(attempt: Attempt, workload: str, key: str) -> float | None:
    value = attempt.parts[0].phase.facts["stages"][workload].get(key)
    return None if value is None else float(value)


def _files_written(window: JobWindow) -> float:
    """A checkpoint has no counter of files, but opens each one once."""
    if window.name.endswith(".write"):
        return window.requests.get("open", 0)
    return files_written(window)


@rule("repeats", essential=True, reason="One sample cannot show how steady a figure is.")
def repeats(attempt: Attempt) -> Finding | None:
    """Each stage is timed at least `repeats` times in each of its modes."""
    counts = Counter(w.name for w in attempt.windows() if w.mode != TAIL and w.stage in STAGES)
    if not counts:
        return None
    name, found = counts.most_common()[-1]
    wanted = limits_of(attempt).figures["repeats"]
    message = f"{name} has the fewest repeats: {found} of {plain(wanted)}"
    return checked(found >= wanted, message, "Use --sb-scale=1, which runs every repeat.")


@rule(
    "overlap",
    essential=True,
    reason="Stages that hardly overlap do not show what competition costs.",
)
def overlap(attempt: Attempt) -> Finding | None:
    """A competing stage overlaps another for at least `overlap_percent` of its timed work."""
    shares = {
        name.removeprefix("overlap_percent_"): value
        for name, value in attempt.metrics.items()
        if name.startswith("overlap_percent_")
    }
    if not shares:
        return None
    mode, wanted = min(shares, key=shares.__getitem__), limits_of(attempt).figures
    least = f"the least overlap is {shares[mode]:.0f}% ({mode})"
    message = f"{least}, against {plain(wanted['overlap_percent'])}%"
    advice = "Use more data, so that less of the time goes on preparing."
    return checked(shares[mode] >= wanted["overlap_percent"], message, advice)


@rule(
    "au-floor",
    essential=True,
    is_telling=True,
    reason="The cost of competition matters only on storage that can feed training alone.",
)
def au_floor(attempt: Attempt) -> Finding | None:
    """When training runs alone, its AU reaches the minimum that its model sets."""
    if (au_percent := attempt.metrics.get(f"au_percent_{ALONE}")) is None:
        return None
    floor = 100 * (_setting(attempt, "training", "metric.au") or DEFAULT_FLOOR)
    message = f"{au_percent:.1f}%, against {plain(floor)}%"
    return checked(au_percent >= floor, message, "Use fewer ranks, or more client cores.")


@rule(
    "kv-latency",
    essential=True,
    reason="A server has to answer in time whatever else uses the storage.",
)
def kv_latency(attempt: Attempt) -> Finding | None:
    """With every stage running, the P99 of the KV wait is within `kv.latency_target_ms`."""
    if (p99_ms := attempt.metrics.get(f"kv_p99_ms_{TOGETHER}")) is None:
        return None
    if (target_ms := _setting(attempt, "inference", "kv.latency_target_ms")) is None:
        return unchecked("the records do not hold the latency target")
    count = attempt.metrics.get(f"kv_count_{TOGETHER}") or 0
    message = f"P99 of {decimals(p99_ms, 1)} ms (n={count:,.0f}), against {plain(target_ms)} ms"
    return checked(p99_ms <= target_ms, message, "Use fewer ranks, or more client cores.")


RULES = project.project_rules(
    limits_of,
    project.larger_than_memory(
        limits_of, "the shards", lambda a: a.spec.parameters["sizing.shard_bytes"]
    ),
    project.durable(_files_written, "land", "pack", "write", "publish"),
    project.cold_reads("pack", "epoch", "read", "load", "serve"),
    repeats,
    overlap,
    au_floor,
    kv_latency,
)
