"""The result of `--sb-find-max` over ranks, for a workload that does not shape it itself."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from storebench.results.metrics import Metric
from storebench.results.run import Curve, Score
from storebench.results.scoring.attempt import MEASURED, PROBE, Attempt

POINT = "search_point"
"""The fact that holds a probe's ranks, its headline figures and whether it held."""


def merged(attempts: Sequence[Attempt]) -> list[Attempt]:
    """One result for each search: at the largest count that held, or else the smallest."""
    groups: dict[object, list[Attempt]] = {}
    for number, attempt in enumerate(attempts):
        groups.setdefault(attempt.lead.fact("search") or number, []).append(attempt)
    return [_best(group) if group[0].lead.fact("search") else group[0] for group in groups.values()]


def _best(probes: Sequence[Attempt]) -> Attempt:
    by_ranks = sorted(probes, key=lambda probe: probe.spec.ranks)
    held = [probe for probe in by_ranks if (probe.lead.fact(POINT) or {}).get("holds")]
    best = next((probe for probe in probes if probe.failures), held[-1] if held else by_ranks[0])
    done = any(probe.lead.fact("search_done") for probe in probes)
    return replace(
        best,
        runs=tuple({run.path: run for probe in probes for run in probe.runs}.values()),
        run_roles={probe.lead.path: MEASURED if probe is best else PROBE for probe in probes},
        missing=best.missing if done else "the search was not finished (--sb-find-max)",
    )


def scores(attempt: Attempt) -> dict[str, Score]:
    done = [phase for run in attempt.runs for phase in run.phases if "search_done" in phase.facts]
    if not (done and attempt.run_roles):
        return {}
    metric = Metric(label="Most ranks", better="higher", headline=True, phase=done[0].name)
    most = max((point["ranks"] for point in _points(attempt) if point["holds"]), default=None)
    remark = "no count of ranks held" if most is None else ""
    if most == done[0].facts["search_limit"]:
        remark = "the search reached its limit there, so the storage may serve more"
    return {"max_ranks": Score(metric, most, remark=remark)}


def curve(attempt: Attempt) -> Curve | None:
    points = _points(attempt) if attempt.run_roles else ()
    keys = dict.fromkeys(key for point in points for key in point)
    labels = (attempt.scores[k].metric.label if k in attempt.scores else k.title() for k in keys)
    rows = tuple({key: point.get(key) for key in keys} for point in points)
    return Curve(tuple(labels), rows) if keys else None


def _points(attempt: Attempt) -> list[dict[str, Any]]:
    points = filter(None, (run.fact(POINT) for run in attempt.runs))
    return sorted(points, key=lambda point: point["ranks"])
