"""The report as JSON. Keys may be added under one schema, but never changed or removed.

A key that an earlier release lacked has a default, so that the published schema does not require
it of that release's reports.
"""

from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from storebench.inputs.utf8 import readable_json
from storebench.reports.breakdown import Spent, breakdown
from storebench.reports.gate.checks import Check, Difference
from storebench.reports.gate.compare import compare_pairs
from storebench.reports.report import NOTICE, Report, Result
from storebench.reports.surroundings import surroundings_text
from storebench.reports.sweeps.curves import is_clear, slices
from storebench.reports.sweeps.gather import PointReading, Sweep, sweeps_of
from storebench.results.run import CountedBy, Note, Verdict, io_engines
from storebench.rules.rule import Finding

SCHEMA = "storebench-report/1"


class ResultEntry(Struct, frozen=True, kw_only=True):
    """One result: the runs that are scored and judged together."""

    workload: str
    """The name of the suite, or of your own workload."""
    model: str
    """The name of the preset, model file or trace that ran."""
    edition: str
    """The edition of the rules that the result was judged by."""
    verdict: Verdict
    """What the findings add up to."""
    reason: str
    """Why the result has that verdict."""
    superseded: bool
    """Whether a later attempt at the same case has replaced this one. A superseded result has no
    effect on the exit code."""
    system: str
    """The name given with `--sb-system`, or else the host's name."""
    storage: str
    """The folder or URL that was measured. It is empty if another tool did not record it."""
    accelerator: str | None
    """The kind of accelerator that was emulated or declared, if any."""
    scale: float
    """The share of the full size that ran. A scale below 1 makes the result a trial."""
    direct: bool
    """Whether direct I/O was used throughout. It is false if a scored phase ran without
    `--sb-direct`, or if a library did I/O that the option does not reach."""
    counted_by: CountedBy | None = None
    """How the bytes were counted: by storebench's own calls (`storage`), or also by the kernel's
    counters for the process (`process`). The least exact way of any timed block is given."""
    io_engines: tuple[str, ...] = ()
    """The I/O engines that ran, if any did."""
    ranks: int
    """The number of ranks."""
    hosts: int | None
    """The number of client hosts, if it is on record."""
    tool: str
    """The program that made the runs: `storebench`, `mlpstorage` or `dlio`."""
    parameters: dict[str, Any] = {}
    """Every parameter in force, under its dotted key."""
    sweep: str | None = None
    """The id of the sweep, if the result is a point of one."""
    runs: list[str]
    """The stamp of each run in the result, oldest first."""
    paths: list[str]
    """The folder of each run, in the same order."""
    roles: list[str | None]
    """The part that each run plays, in the same order. A training run is `datagen`, `warm-up`,
    `measured`, `left out` or `probe`. The role is None where a workload gives its runs none."""
    metrics: dict[str, float | None]
    """The value of each metric, by name. It is None if the metric was not measured, as for the
    rates and times of a phase that failed."""
    units: dict[str, str]
    """The unit of each metric, by name."""
    samples: dict[str, tuple[float, ...]]
    """The values behind a metric, by name: one for each checkpoint, epoch or repeat."""
    remarks: dict[str, str] = {}
    """What you must know about a metric's value, or why it has none, by name."""
    curve: tuple[dict[str, Any], ...]
    """The points that `--sb-find-max` tried. In training, each has `accelerators`, `au_percent`,
    `samples_per_s`, `read_gib_per_s`, `needed_gib_per_s` and `holds_floor`. In a search for the
    highest rate of requests, each has `offered_per_s`, `holds`, `p50_ms`, `p95_ms`, `p99_ms` and
    `count`, among others."""
    breakdown: list[Spent] = []
    """Where the time went, for each name of timed block."""
    labels: dict[str, str] = {}
    """The labels that the last run was given with `--sb-label`."""
    surroundings: dict[str, str] = {}
    """The settings of the last run's hosts and storage, as text."""
    findings: tuple[Finding, ...]
    """What each rule found, the rules about evidence first."""


class PointEntry(Struct, frozen=True, kw_only=True):
    """One point of a sweep's curve."""

    value: Any
    """The value of the axis at this point."""
    score: float | None
    """The mean of the metric over the point's runs, or None if the point failed. From six runs up,
    training leaves out its warm-up."""
    spread: float | None
    """The standard deviation between those runs. It is None if there was only one."""
    scores: list[float]
    """The metric in each run."""
    count: int | None
    """If the metric is a percentile, the number of requests behind it in all the runs."""
    latency_p50_ms: float | None
    """If the metric is a rate, the median latency of its requests, as a mean over the runs."""
    latency_p95_ms: float | None
    """The 95th percentile of that latency."""
    latency_p99_ms: float | None
    """The 99th percentile of that latency."""
    latency_count: int | None
    """The number of requests behind those percentiles."""
    error: str | None
    """Why the point failed, if it did."""
    breaks_a_rule: bool
    """Whether the point broke a rule that matters even in a trial, such as the AU floor. The
    tables mark such a point with `!`."""


class CurveEntry(Struct, frozen=True, kw_only=True):
    """One metric along one axis of a sweep, with the other axes held at fixed values."""

    workload: str
    """The name of the suite, or of your own workload."""
    model: str
    """The name of the model that was swept."""
    sweep: str
    """The id of the sweep, which each of its results has too."""
    scale: float
    """The share of the full size that ran."""
    ranks: int | None
    """The number of ranks. It is None if it differs between the points."""
    axis: str
    """The key that varies along the curve."""
    held: dict[str, Any]
    """The value of each other axis."""
    metric: str
    """The name of the metric."""
    unit: str
    """The unit of the metric."""
    better: Literal["higher", "lower"] | None
    """Whether a higher or a lower score is better."""
    points: list[PointEntry]
    """The points, in the order of their values if those are numbers."""
    best: Any
    """The value of the axis that has the best score. It is None if no point has a score."""
    knee: Any
    """The smallest value of the axis that scores within 10% of the best. It is None unless all
    the values are numbers."""
    best_is_clear: bool | None
    """Whether the best score leads the next by more than the noise. It is None with fewer than
    two scores."""
    still_improving: bool
    """Whether the score was still improving at the last value, so the real knee may lie beyond."""


class PairedChecks(Struct, frozen=True):
    """The comparison of the runs that `--sb-against` made in pairs."""

    checks: tuple[Check, ...]
    """A check for each metric that was compared. These checks never fail."""
    differences: tuple[Difference, ...]
    """The settings and labels in which the two sides differ."""


class ReportDocument(Struct, frozen=True, kw_only=True):
    """The scores and verdicts of all results under some folders."""

    schema: str = SCHEMA
    notice: str
    """A statement that storebench is independent of MLCommons."""
    results: list[ResultEntry]
    """The results, in the order in which they ended."""
    curves: list[CurveEntry] = []
    """The curves of each sweep."""
    pairs: PairedChecks | None = None
    """The comparison of the newest paired runs of each case, if there are any."""
    notes: tuple[Note, ...]
    """What the folders hold besides results."""


def render_json(report: Report) -> str:
    pairs = compare_pairs(report.results)
    document = ReportDocument(
        notice=NOTICE,
        results=[_entry(result) for result in report.results],
        curves=[curve for sweep in sweeps_of(report) for curve in _curves(sweep)],
        pairs=PairedChecks(pairs.checks, pairs.differences) if pairs else None,
        notes=report.notes,
    )
    return readable_json(document, indent=2) + "\n"


def _entry(result: Result) -> ResultEntry:
    spec, settings = result.spec, result.settings
    return ResultEntry(
        workload=spec.workload,
        model=spec.model,
        edition=spec.edition,
        verdict=result.verdict,
        reason=result.reason,
        superseded=result.superseded,
        system=spec.system,
        storage=spec.storage,
        accelerator=spec.accelerator,
        scale=spec.scale,
        direct=result.is_direct,
        counted_by=result.counted_by,
        io_engines=io_engines(result.attempt.windows()),
        ranks=spec.ranks,
        hosts=result.hosts,
        tool=result.attempt.lead.tool,
        parameters=settings.parameters,
        sweep=settings.sweep.id if settings.sweep else None,
        runs=[run.stamp for run in result.runs],
        paths=[run.path for run in result.runs],
        roles=[result.attempt.run_roles.get(run.path) for run in result.runs],
        metrics=result.metrics,
        units={name: score.metric.unit for name, score in result.scores.items()},
        samples={name: score.samples for name, score in result.scores.items() if score.samples},
        remarks={name: score.remark for name, score in result.scores.items() if score.remark},
        curve=result.curve.points if result.curve else (),
        breakdown=breakdown(result),
        labels=result.labels,
        surroundings=surroundings_text(result.runs[-1]),
        findings=result.findings,
    )


def _curves(sweep: Sweep) -> Iterator[CurveEntry]:
    for surface in sweep.surfaces:
        for curve in (each for axis in surface.axes for each in slices(surface, axis)):
            best, knee = curve.best, curve.knee
            yield CurveEntry(
                workload=sweep.spec.workload,
                model=sweep.spec.model,
                sweep=sweep.point.id,
                scale=sweep.spec.scale,
                ranks=sweep.ranks,
                axis=curve.axis,
                held=curve.held,
                metric=surface.name,
                unit=surface.metric.unit,
                better=surface.metric.better,
                points=[_point(reading, curve.axis) for reading in curve.readings],
                best=best and best.values[curve.axis],
                knee=knee and knee.values[curve.axis],
                best_is_clear=is_clear(curve.readings, surface.metric),
                still_improving=curve.is_still_improving,
            )


def _point(reading: PointReading, axis: str) -> PointEntry:
    return PointEntry(
        value=reading.values[axis],
        score=reading.score,
        spread=reading.spread,
        scores=reading.scores,
        count=reading.count,
        latency_p50_ms=reading.latency_ms(50),
        latency_p95_ms=reading.latency_ms(95),
        latency_p99_ms=reading.latency_ms(99),
        latency_count=reading.latency_count,
        error=reading.error,
        breaks_a_rule=reading.is_flawed,
    )
