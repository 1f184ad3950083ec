"""How each case's headline figures have moved from one result to the next."""

from collections.abc import Hashable, Sequence

from msgspec.structs import replace

from storebench.reports import tables
from storebench.reports.figures import figure, headline
from storebench.reports.html.charts import lines
from storebench.reports.html.page import Section
from storebench.reports.html.sections import axis_label
from storebench.reports.report import Result
from storebench.results.case import case_key
from storebench.units import count_of, fitting_unit, plain

MIN_RESULTS = 3
SHOWN_CHANGES = 20


def trends(results: Sequence[tables.Numbered]) -> list[Section]:
    """One section for each case with enough results, which come newest first."""
    cases: dict[Hashable, list[tables.Numbered]] = {}
    for index, result in results:
        is_alone = not (result.curve or result.settings.sweep)
        if headline(result) and is_alone and not result.attempt.failures:
            cases.setdefault(_case(result), []).append((index, result))
    return [_trend(group[::-1]) for group in cases.values() if len(group) >= MIN_RESULTS]


def _case(result: Result) -> Hashable:
    return case_key(result.settings), result.hosts, result.attempt.lead.tool


def _trend(group: Sequence[tables.Numbered]) -> Section:
    first, last = group[0][1], group[-1][1]
    metrics = {n: s.metric for _, r in group for n, s in r.scores.items() if s.metric.headline}
    charts = []
    for name, metric in metrics.items():
        points = [(i, value) for i, r in group if (value := r.metrics.get(name)) is not None]
        if len(points) > 1:
            title = f"{metric.label} over time"
            factor, unit = fitting_unit(max(value for _, value in points), metric.unit)
            series = {name: [(index, value * factor) for index, value in points]}
            charts.append(lines(title, series, "Result #", axis_label(replace(metric, unit=unit))))
    rows = [
        (str(index), r.runs[-1].stamp, *(figure(r.scores.get(name)) for name in metrics))
        for index, r in group
    ]
    table = tables.Table(("#", "Last run", *(metric.label for metric in metrics.values())), rows)
    where = " · ".join(filter(None, (last.spec.system, last.spec.storage)))
    text = (
        f"{len(group)} results at scale {plain(last.spec.scale)} with the same settings, "
        f"from {first.runs[-1].stamp} to {last.runs[-1].stamp}. {where}"
    )
    changes = tables.changes([(f"Result #{index}", r.runs[-1]) for index, r in group])
    earlier = replace(changes, rows=changes.rows[:-SHOWN_CHANGES])
    return Section(
        f"Trend: {tables.title(last)}",
        [text],
        charts,
        [replace(changes, rows=changes.rows[-SHOWN_CHANGES:])],
        [(count_of(len(earlier.rows), "earlier change"), earlier), ("Each result", table)],
    )
