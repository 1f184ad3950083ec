"""The sections of one result. Each copes with a record that lacks what it shows."""

import json
from collections.abc import Sequence
from statistics import fmean, median

from msgspec.structs import astuple, replace

from storebench.reports import tables
from storebench.reports.breakdown import breakdown, breakdown_table
from storebench.reports.figures import headline, number
from storebench.reports.html.canvas import Chart
from storebench.reports.html.charts import bars, lines
from storebench.reports.html.page import Section
from storebench.reports.report import Result
from storebench.reports.tables import Table
from storebench.results.histogram import Histogram, merge, percentiles
from storebench.results.metrics import Metric
from storebench.results.run import JobWindow, PhaseRecord
from storebench.units import fitting_unit, shown
from storebench.workloads.registry import definition_of

STRAGGLER_RATIO = 1.2
MAX_WINDOW_NAMES = 8
MAX_NAMED_RANKS = 16
MAX_NAMED_BARS = 5
CASE_FIELDS = ("model", "accelerator", "ranks", "scale", "edition", "division", "system")


def axis_label(metric: Metric) -> str:
    return f"{metric.label} ({metric.unit})" if metric.unit else metric.label


def metric_bars(
    metric: Metric, values: Sequence[tuple[str, float]], x_label: str, by: str = ""
) -> Chart:
    """In a unit that fits the highest bar."""
    factor, unit = fitting_unit(max(value for _, value in values), metric.unit)
    fitted = [(name, value * factor) for name, value in values]
    y_label = axis_label(replace(metric, unit=unit))
    return bars(f"{y_label} by {by}" if by else metric.label, fitted, x_label, y_label)


def checklist(result: Result) -> Section:
    table = tables.checklist(result)
    passed = [row[:3] for row in table.rows if row[0] == "pass"]
    return Section(
        "Checklist",
        tables=[replace(table, rows=[row for row in table.rows if row[0] != "pass"])],
        folded=[(f"{len(passed)} passed", Table(table.headings[:3], passed, 0))],
    )


def throughput(result: Result) -> Section:
    charts = [
        metric_bars(
            score.metric,
            list(zip(_names(result, noun, len(score.samples)), score.samples, strict=True)),
            noun,
            by=noun.lower(),
        )
        for score in headline(result)
        if score.samples
        for noun in [_sample(result, score.metric.phase or "")]
    ]
    return Section("Throughput", charts=charts, folded=[("All figures", tables.figures(result))])


def _names(result: Result, noun: str, count: int) -> list[str]:
    """A lone bar is the whole case, and many have room only for their numbers."""
    if count == 1:
        return [result.spec.model or result.spec.workload]
    return [f"{noun} {n}" if count <= MAX_NAMED_BARS else str(n) for n in range(1, count + 1)]


def _sample(result: Result, phase: str) -> str:
    saved = (each.conclusion.sample for each in result.attempt.phases(phase) if each.conclusion)
    return next(saved, definition_of(result.spec).phase(phase).sample)


def search(result: Result) -> Section:
    if not result.curve:
        return Section("Search")
    labels, rows = result.curve.labels, [list(point.values()) for point in result.curve.points]
    charts = []
    for column, label in enumerate(labels[1:3], start=1):
        pairs = ((row[0], row[column]) for row in rows)
        points = sorted((x, y) for x, y in pairs if x is not None and y is not None)
        charts.append(lines(f"{label} by {labels[0].lower()}", {label: points}, labels[0], label))
    return Section("Search", charts=charts, tables=[tables.search(result.curve)])


def spread(result: Result) -> Section:
    by_name: dict[str, list[JobWindow]] = {}
    for phase in _counted(result):
        for window in phase.windows:
            by_name.setdefault(window.name, []).append(window)
    charts, rows = [], []
    for name, windows in list(by_name.items())[:MAX_WINDOW_NAMES]:
        times_s = _own_times_s(windows)
        if len(times_s) < 2:
            continue
        middle_s = median(times_s.values())
        slowest = sorted(times_s, key=lambda rank: -times_s[rank])
        late = [rank for rank in slowest if times_s[rank] > STRAGGLER_RATIO * middle_s]
        factor, unit = fitting_unit(times_s[slowest[0]], "s")
        values = [(rank, time_s * factor) for rank, time_s in times_s.items()]
        charts.append(
            bars(f"{name}: time by rank", values, "Rank", f"Mean time ({unit})", set(late))
        )
        more = len(late) - MAX_NAMED_RANKS
        named = ", ".join(late[:MAX_NAMED_RANKS]) + f" and {more} more" * (more > 0)
        range_s = (times_s[slowest[-1]], middle_s, times_s[slowest[0]])
        rows.append((name, str(len(times_s)), *map(number, range_s), named or "none"))
    text = (
        f"A straggler, in red, took over {STRAGGLER_RATIO:g} times as long as the median rank. "
        "Recorded waits at barriers are left out."
        if rows
        else "The times of two or more ranks are not on record."
    )
    if (more := len(by_name) - MAX_WINDOW_NAMES) > 0:
        text += f" Only the first {MAX_WINDOW_NAMES} kinds of window are shown, and {more} are not."
    headings = ("Window", "Ranks", "Fastest (s)", "Median (s)", "Slowest (s)", "Stragglers")
    return Section("Spread over ranks", [text], charts, [Table(headings, rows)])


def _own_times_s(windows: Sequence[JobWindow]) -> dict[str, float]:
    """Barriers make all ranks end together, which would hide the one that the rest waited for."""
    by_rank: dict[int, list[float]] = {}
    for window in windows:
        waits_s = dict(enumerate(window.values.get("barrier_s") or window.rank_barriers_s))
        for rank, duration_s in enumerate(window.rank_durations_s):
            if duration_s is not None:
                by_rank.setdefault(rank, []).append(duration_s - waits_s.get(rank, 0.0))
    return {str(rank): fmean(times_s) for rank, times_s in sorted(by_rank.items())}


def time_spent(result: Result) -> Section:
    windows, charts = breakdown(result), []
    for spent in windows[:MAX_WINDOW_NAMES]:
        shares = [(kind, 100 * s / spent.time_s) for kind, s in spent.spent_s.items()]
        charts.append(
            bars(f"{spent.window}: time by use", shares, "Spent in", "Share of the time (%)")
        )
    text = "The time of each window's slowest rank." if windows else "It is not on record."
    return Section("Where the time went", [text], charts, [breakdown_table(windows)])


def latency(result: Result) -> Section:
    found: dict[tuple[str, str], list[Histogram]] = {}
    for phase in _counted(result):
        for name, kinds in phase.histograms.items():
            for kind, histogram in kinds.items():
                found.setdefault((name, kind), []).append(histogram)
    rows = [
        (*key, *map(number, astuple(points)))
        for key, histograms in found.items()
        if (points := percentiles(merge(histograms)))
    ]
    times = (f"{point} (ms)" for point in ("p50", "p95", "p99", "p99.9", "Max"))
    table = Table(("Window", "Timed", "Count", *times), rows)
    if (scored := tables.latencies(result)).rows:
        return Section("Latency", tables=[scored], folded=[("Every kind of request", table)])
    return Section("Latency", [] if rows else ["No latency is on record."], tables=[table])


def settings(result: Result) -> Section:
    spec = result.spec
    case = {name: getattr(spec, name) for name in (*CASE_FIELDS, "storage", "direct")}
    values = {name: value for name, value in case.items() if value not in (None, "")}
    rows = [
        (
            key,
            shown(value) if isinstance(value, str | float) else _as_json(value),
            spec.sources.get(key, "not recorded"),
        )
        for key, value in (*values.items(), *spec.parameters.items())
    ]
    headings = ("Setting", "Value", "From")
    return Section(
        "Settings",
        tables=[Table(headings, [row for row in rows if row[2] == "user"], 2)],
        folded=[(f"All {len(rows)} settings", Table(headings, rows, 2))],
    )


def surroundings(result: Result) -> Section:
    table = tables.surroundings(result)
    changes = tables.changes([(f"Run {run.stamp}", run) for run in result.runs])
    return Section(
        "Surroundings",
        tables=[tables.labels(result), changes],
        folded=[(f"All {len(table.rows)} settings of its hosts and storage", table)],
    )


def _as_json(value: object) -> str:
    return json.dumps(value, default=str, ensure_ascii=False)


def _counted(result: Result) -> list[PhaseRecord]:
    return [part.phase for part in result.attempt.counted]
