"""The result of `--sb-find-max` over ranks, for a workload that does not shape it itself."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from storebench.results.metrics import Metric
from storebench.results.run import Curve, Run, Score
from storebench.results.scoring.attempt import MEASURED, PROBE, Attempt

POINT = "search_point"
"""The fact that holds a probe's ranks, its headline figures and whether it held."""
NOT_FINISHED = "the search was not finished (--sb-find-max)"


def merged(attempts: Sequence[Attempt]) -> list[Attempt]:
    """One result for each search: at the largest count that held, or else the smallest."""
    groups: dict[object, list[Attempt]] = {}
    for number, attempt in enumerate(attempts):
        groups.setdefault(attempt.lead.fact("search") or number, []).append(attempt)
    return [_best(group) if group[0].lead.fact("search") else group[0] for group in groups.values()]


def chosen(tried: Sequence[Run], holds: Callable[[Run], object]) -> Run:
    """The run with the most ranks that held, or else the one with the fewest."""
    by_ranks = sorted(tried, key=lambda run: run.spec.ranks)
    return next(filter(holds, reversed(by_ranks)), by_ranks[0])


def is_done(tried: Iterable[Run]) -> bool:
    return any(run.fact("search_done") for run in tried)


def _best(probes: Sequence[Attempt]) -> Attempt:
    tried = [probe.lead for probe in probes]
    lead = chosen(tried, lambda run: (run.fact(POINT) or {}).get("holds"))
    failed = [probe for probe in probes if probe.failures]
    best = failed[0] if failed else next(probe for probe in probes if probe.lead is lead)
    return replace(
        best,
        runs=tuple({run.path: run for probe in probes for run in probe.runs}.values()),
        run_roles={probe.lead.path: MEASURED if probe is best else PROBE for probe in probes},
        missing=best.missing if is_done(tried) else NOT_FINISHED,
    )


def scores(attempt: Attempt) -> dict[str, Score]:
    done = [phase for run in attempt.runs for phase in run.phases if "search_done" in phase.facts]
    if not (done and attempt.run_roles):
        return {}
    metric = Metric(label="Most ranks", better="higher", headline=True, phase=done[0].name)
    most = max((point["ranks"] for point in _points(attempt) if point["holds"]), default=None)
    remark = "no count of ranks met the target" if most is None else ""
    if most == done[0].facts["search_limit"]:
        remark = "the search reached its limit there, so the storage may serve more"
    if most and attempt.spec.scale < 1:
        remark = "; ".join(filter(None, (remark, "only --sb-scale=1 gives the full job's count")))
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
