"""Gathers a report's runs into sweeps: for each metric, a reading at each point."""

from collections.abc import Iterable, Sequence
from statistics import fmean, stdev
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from storebench.reports.figures import total_count
from storebench.reports.gate.observations import Observation, measured, observe
from storebench.reports.report import Report, Result
from storebench.reports.tables import flaws
from storebench.results.latency_names import PERCENTS, latency_names
from storebench.results.metrics import Metric
from storebench.results.run import SHARED_AXES, UNUSED_AXES, PhaseRecord, Run, Score
from storebench.results.spec import Spec, SweepPoint
from storebench.rules.rule import Finding

_TOLD_OTHERWISE = ("cache-state", "client-cpu", "stalls", "files-intact")
"""Rules whose warnings a sweep gives in its own words, or that its scores already show."""
_CAPPING_RULES = {"queue-depth": "reader.queue_depth"}
"""A warning of such a rule means that the run could not reach the value of that parameter."""


class PointReading(Struct, frozen=True, kw_only=True):
    """One metric at one point."""

    values: dict[str, Any]
    texts: dict[str, str]
    runs: tuple[Score, ...] = ()
    error: str | None = None
    """Why the point failed. It then has no score, whatever its other runs gave."""
    latencies: dict[int, list[Score]] = {}
    """For a rate, each run's figure of the latency that goes with it, by percent."""
    is_cached: bool = False
    is_client_bound: bool = False
    is_flawed: bool = False
    """Its point broke a rule that matters even without a verdict, such as the AU floor."""
    capped_axes: frozenset[str] = frozenset()
    """The axes whose value another setting held down, so that a higher one would change nothing."""

    @property
    def scores(self) -> list[float]:
        return [run.value for run in self.runs if run.value is not None]

    @property
    def score(self) -> float | None:
        return fmean(self.scores) if self.scores and not self.error else None

    @property
    def spread(self) -> float | None:
        """The standard deviation between runs."""
        return stdev(self.scores) if len(self.scores) > 1 and not self.error else None

    @property
    def count(self) -> int | None:
        """How many times are behind the score, if it is a percentile."""
        return None if self.error else total_count(self.runs)

    @property
    def latency_count(self) -> int | None:
        return total_count(self.latencies[99]) if self.latencies else None

    def latency_ms(self, percent: int = 99) -> float | None:
        scores = self.latencies.get(percent)
        return fmean(score.value or 0 for score in scores) if scores else None

    @property
    def label(self) -> str:
        if len(self.texts) == 1:
            return next(iter(self.texts.values()))
        return " ".join(f"{axis.rpartition('.')[2]}={text}" for axis, text in self.texts.items())


class Surface(Struct, frozen=True, kw_only=True):
    """One metric over the axes that its phase depends on."""

    name: str
    metric: Metric
    axes: tuple[str, ...]
    readings: tuple[PointReading, ...]
    latency_label: str = ""
    unused: tuple[str, ...] = ()
    """The axes that its phase has no use for."""
    against: "Surface | None" = None
    """The surface of the metric that its `against` names, with the same points in order."""


class Sweep(Struct, frozen=True, kw_only=True):
    spec: Spec
    """The settings of one of its points."""
    point: SweepPoint
    surfaces: tuple[Surface, ...]
    failures: dict[str, str]
    """By the point's label."""
    doubts: list[tuple[list[str], Finding]]
    """Further warnings about evidence, and flaws, each with the points that have it."""
    absent: int
    """How many of its points have no result in the report."""
    most_runs: int
    ranks: int | None
    """None where the points differ in them."""

    @property
    def trades(self) -> list[Surface]:
        return [surface for surface in self.surfaces if surface.against]


def sweeps_of(report: Report) -> list[Sweep]:
    """In the order of their first results."""
    runs: dict[str, dict[str, Run]] = {}
    swept = [result for result in report.results if any(run.spec.sweep for run in result.runs)]
    for run in (*(run for result in swept for run in result.runs), *report.unstarted):
        if run.spec.sweep:
            runs.setdefault(run.spec.sweep.id, {})[run.path] = run
    seen: dict[str, list[Observation]] = {}
    for one in observe(swept):
        if one.spec.sweep and not one.error:
            seen.setdefault(one.spec.sweep.id, []).append(one)
    judged: dict[str, list[tuple[SweepPoint, Result]]] = {}
    for result in swept:
        if (point := result.settings.sweep) and not result.attempt.failures:
            judged.setdefault(point.id, []).append((point, result))
    return [
        _sweep(list(runs[key].values()), seen.get(key, []), judged.get(key, []))
        for key in runs
        if report.sweep_ids is None or key in report.sweep_ids
    ]


def _sweep(
    runs: Sequence[Run], seen: Sequence[Observation], judged: Sequence[tuple[SweepPoint, Result]]
) -> Sweep:
    points = {point.number: point for run in runs if (point := run.spec.sweep)}
    points = dict(sorted(points.items()))
    errors = _errors(runs)
    flawed = {point.number for point, result in judged if flaws(result)}
    capped = {
        (point.number, _CAPPING_RULES[finding.rule])
        for point, result in judged
        for finding in result.evidence
        if finding.rule in _CAPPING_RULES and finding.outcome == "warn"
    }
    surfaces = tuple(
        _surface(
            name,
            metric,
            [one for one in seen if one.phase == phase],
            points.values(),
            errors,
            flawed,
            capped,
        )
        for name, (phase, metric) in _metrics(seen).items()
    )
    surfaces = _paired([surface for surface in surfaces if surface.axes])
    reached = {one.spec.sweep.number for one in seen if one.spec.sweep} | errors.keys()
    first, counts = next(iter(points.values())), {run.spec.ranks for run in runs}
    return Sweep(
        spec=runs[0].spec,
        point=first,
        surfaces=surfaces,
        failures={points[number].label: error for number, error in sorted(errors.items())},
        doubts=_doubts(judged),
        absent=first.points - len(reached),
        most_runs=max((len(r.runs) for s in surfaces for r in s.readings), default=0),
        ranks=counts.pop() if len(counts) == 1 and "ranks" not in first.values else None,
    )


def _errors(runs: Iterable[Run]) -> dict[int, str]:
    """Each failed point's error. A later pass of the same phase, as on resuming, clears it."""
    last: dict[tuple[int, str], PhaseRecord] = {}
    errors: dict[int, str] = {}
    for run in sorted(runs, key=lambda run: run.stamp):
        number = run.spec.sweep.number if run.spec.sweep else 0
        last |= {(number, phase.name): phase for phase in run.phases if not phase.was_stopped}
        if run.problems:
            errors[number] = run.problems[0]
    failed = ((number, phase) for (number, _), phase in last.items() if phase.status == "failed")
    return errors | {n: f"the {phase.name} phase failed: {phase.error}" for n, phase in failed}


def _doubts(judged: Sequence[tuple[SweepPoint, Result]]) -> list[tuple[list[str], Finding]]:
    found: dict[str, tuple[dict[str, None], Finding]] = {}
    for point, result in judged:
        for finding in (*result.evidence, *flaws(result)):
            if finding.outcome in ("warn", "fail") and finding.rule not in _TOLD_OTHERWISE:
                found.setdefault(finding.rule, ({}, finding))[0][point.label] = None
    return [(list(labels), finding) for labels, finding in found.values()]


def _metrics(seen: Iterable[Observation]) -> dict[str, tuple[str, Metric]]:
    """Headlines that have a better side, or else the first such metric, and `against` pairs."""
    rated = {
        name: (one.phase, score.metric)
        for one in seen
        for name, score in one.scores.items()
        if score.metric.better and score.value is not None
    }
    leading = {name: entry for name, entry in rated.items() if entry[1].headline}
    chosen = leading or dict(list(rated.items())[:1])
    for name, (_, metric) in rated.items():
        if isinstance(metric.against, str) and metric.against in rated:
            chosen |= {each: rated[each] for each in (metric.against, name)}
    return chosen


def _paired(surfaces: Sequence[Surface]) -> tuple[Surface, ...]:
    """A metric that is traded for another comes straight after it."""
    paired: dict[str, Surface] = {}
    for one in surfaces:
        paired.setdefault(one.name, one)
        for other in surfaces:
            if other.metric.against == one.name and other.axes == one.axes:
                paired.pop(other.name, None)
                paired[other.name] = replace(other, against=one)
    return tuple(paired.values())


def _surface(
    name: str,
    metric: Metric,
    seen: Sequence[Observation],
    points: Iterable[SweepPoint],
    errors: dict[int, str],
    flawed: set[int],
    capped: set[tuple[int, str]],
) -> Surface:
    shared = {axis for one in seen for axis in one.record.facts.get(SHARED_AXES, ())}
    latency = _latency_of(name, seen[0].scores) if metric.unit.endswith("/s") else None
    percentiles = dict(zip(PERCENTS, latency_names(latency or "") or (), strict=False))
    percentiles |= {99: latency} if latency else {}
    by_point: dict[int, list[Observation]] = {}
    for one in seen:
        by_point.setdefault(one.spec.sweep.number if one.spec.sweep else 0, []).append(one)
    alike: dict[str, list[SweepPoint]] = {}
    for point in points:
        own = [value for axis, value in point.values.items() if axis not in shared]
        alike.setdefault(repr(own), []).append(point)
    readings = []
    for group in alike.values():
        here = [one for point in group for one in by_point.get(point.number, ())]
        has_failed = all(point.number in errors for point in group)
        reading = PointReading(
            values={axis: v for axis, v in group[0].values.items() if axis not in shared},
            texts={axis: t for axis, t in group[0].texts.items() if axis not in shared},
            runs=tuple(measured(here, name)),
            error=errors[group[0].number] if has_failed else None,
            latencies={percent: measured(here, key) for percent, key in percentiles.items()},
            is_flawed=all(point.number in flawed for point in group),
            capped_axes=frozenset(axis for number, axis in capped if number == group[0].number),
            is_cached=any(one.cache == "cached" for one in here),
            is_client_bound=any(w.client_limit for one in here for w in one.record.windows),
        )
        readings.append(reading)
    return Surface(
        name=name,
        metric=metric,
        axes=tuple(readings[0].values),
        readings=tuple(readings),
        unused=tuple(seen[0].record.facts.get(UNUSED_AXES, ())),
        latency_label=seen[0].scores[latency].metric.label if latency else "",
    )


def _latency_of(name: str, scores: dict[str, Score]) -> str | None:
    """The 99th percentile that goes best with a rate: that of its own reads or writes."""
    return max(
        (key for key, score in scores.items() if key.endswith("p99_ms") and score.value),
        key=lambda key: (
            key.partition("_")[0] == name.partition("_")[0],
            key.endswith(("read_p99_ms", "write_p99_ms")) and not scores[key].metric.optional,
        ),
        default=None,
    )
