"""The tables and sentences that the HTML and Markdown reports share. Every cell is plain text."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial
from itertools import pairwise

from msgspec import Struct
from tabulate import tabulate

from storebench.reports.differences import differences, differences_among
from storebench.reports.figures import (
    bare_figure,
    figure,
    headline,
    number,
    overrides,
    setting,
    stamps,
)
from storebench.reports.report import NOTICE, Report, Result
from storebench.reports.surroundings import or_not_set, surroundings_text
from storebench.reports.text import WIDTH, case_title, printable
from storebench.results.departures import departures_of
from storebench.results.latency_names import LatencyNames, latency_label, latency_names
from storebench.results.run import PAIR_NUMBER, Curve, Run, Score
from storebench.results.spec import BUILT_IN
from storebench.rules.rule import Finding
from storebench.units import fitting_unit, plain
from storebench.workloads.registry import definition_of

COMPARED = 6
URGENCY = ("fail", "warn", "unchecked", "pass")
TRADEMARK = (
    "The figures here are unverified. Result not verified by MLCommons Association. "
    "The MLPerf™ name and logo are trademarks of MLCommons Association in the United States and "
    "other countries. All rights reserved. Unauthorized use strictly prohibited. "
    "See www.mlcommons.org for more information."
)
COMPARISON = (
    "Unverified results have not been through an MLPerf™ review and may use measurement "
    "methodologies and/or workload implementations that are inconsistent with the MLPerf™ "
    "specification for verified results."
)
Numbered = tuple[int, Result]


class Table(Struct, frozen=True):
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    status_column: int | None = None
    """The column that holds a verdict or an outcome."""


def newest_first(report: Report) -> list[Numbered]:
    return list(enumerate(report.results, start=1))[::-1]


def title(result: Result) -> str:
    point = result.settings.sweep
    return case_title(result.spec, result.hosts) + (f", at {point.label}" if point else "")


def place(result: Result) -> str:
    spec, tool = result.spec, result.attempt.lead.tool
    parts = [spec.system, spec.storage, "direct I/O" * result.is_direct, overrides(result)]
    parts += [f"edition {spec.edition}", f"run by {tool}", stamps(result)]
    return " · ".join(filter(None, parts))


def remarks(result: Result) -> list[str]:
    departures = departures_of(result.spec)
    return score_remarks(result) + [f"not as in the model file: {departures}"] * bool(departures)


def score_remarks(result: Result) -> list[str]:
    return list(dict.fromkeys(score.remark for score in result.scores.values() if score.remark))


def overview(results: Sequence[Numbered]) -> Table:
    rows = [
        (
            str(index),
            result.verdict,
            ", ".join(f"{s.metric.label} {figure(s)}" for s in headline(result)) or "No score",
            title(result),
            plain(result.spec.scale),
            result.spec.system + f", {result.spec.storage}" * is_paired(result),
            result.runs[-1].stamp,
            "Replaced by a later attempt. " * result.superseded + result.reason,
        )
        for index, result in results
    ]
    headings = ("#", "Verdict", "Scores", "Case", "Scale", "System", "Last run", "Reason")
    return Table(headings, rows, 1)


def is_paired(result: Result) -> bool:
    return any(run.fact(PAIR_NUMBER) for run in result.runs)


class Peers(Struct, frozen=True):
    """Results that may stand side by side."""

    title: str
    shown: list[Numbered]
    count: int

    @property
    def text(self) -> str:
        if self.count == len(self.shown):
            return ""
        return f"{len(self.shown)} of {self.count} results, taking each system's newest first."


def comparable(results: Sequence[Numbered]) -> list[Peers]:
    """By workload and scale, each system's newest result and then the next newest.

    The points of a sweep are left to its curves.
    """
    groups: dict[tuple[str, float], dict[str, list[Numbered]]] = {}
    for entry in results:
        if not (entry[1].superseded or entry[1].settings.sweep):
            spec = entry[1].spec
            systems = groups.setdefault((spec.workload, spec.scale), {})
            systems.setdefault(spec.system, []).append(entry)
    chosen = []
    for (workload, scale), systems in groups.items():
        turns = [(turn, entry) for own in systems.values() for turn, entry in enumerate(own)]
        turns.sort(key=lambda item: (item[0], -item[1][0]))
        if len(turns) > 1:
            shown = sorted((entry for _, entry in turns[:COMPARED]), key=lambda entry: entry[0])
            size = f" at scale {plain(scale)}" * (scale < 1)
            chosen.append(Peers(f"Side by side: {workload}{size}", shown, len(turns)))
    return chosen


def unlike_scales(results: Iterable[Result]) -> list[str]:
    """A warning for each model whose cases ran at more than one scale."""
    scales: dict[str, set[float]] = {}
    for spec in (result.spec for result in results if not result.superseded):
        scales.setdefault(f"{spec.workload} {spec.model}", set()).add(spec.scale)
    return [
        f"The cases of {name} ran at different scales ({', '.join(map(plain, sorted(own)))}), "
        "so they are not comparable. Use --sb-scale, or --sb-sweep for the ranks."
        for name, own in scales.items()
        if len(own) > 1
    ]


def side_by_side(group: Sequence[Numbered], only: Collection[str] | None = None) -> Table:
    results = [result for _, result in group]
    labels = {
        name: score.metric.label
        for result in results
        for name, score in result.scores.items()
        if score.value is not None and (only is None or name in only)
    }
    specs = [result.settings for result in results]
    chosen = dict.fromkeys(key for spec in specs for key in spec.overrides)
    settings = (
        (key, *(setting(spec.parameters.get(key, "-")) for spec in specs)) for key in chosen
    )
    places = ("Storage", *(result.spec.storage for result in results))
    cell = bare_figure if only is None else figure  # Among all figures, a count has its own row.
    apart = differences_among([result.runs[-1] for result in results])
    rows = [
        ("Verdict", *(result.verdict for result in results)),
        ("Case", *map(title, results)),
        *(row for row in (places, *settings) if len(set(row[1:])) > 1),
        *((label, *(cell(r.scores.get(n)) for r in results)) for n, label in labels.items()),
        *((key, *map(or_not_set, values)) for key, values in apart.items()),
    ]
    return Table(("Result", *(f"#{index} {result.spec.system}" for index, result in group)), rows)


def changes(runs: Sequence[tuple[str, Run]]) -> Table:
    """What differed in each of some named runs from the one before it."""
    rows = [
        (name, key, *map(or_not_set, values))
        for (_, old), (name, new) in pairwise(runs)
        for key, values in differences(old, new).items()
    ]
    return Table(("Since", "What changed", "Was", "Is"), rows)


def labels(result: Result) -> Table:
    return Table(("Label", "Value"), list(result.labels.items()))


def surroundings(result: Result) -> Table:
    return Table(("Setting", "Value"), list(surroundings_text(result.runs[-1]).items()))


def checklist(result: Result) -> Table:
    rows = [
        (f.outcome, f.rule + f" (rule {f.reference})" * bool(f.reference), f.message, f.advice)
        for f in sorted(result.findings, key=lambda finding: URGENCY.index(finding.outcome))
    ]
    return Table(("Outcome", "Check", "Finding", "What to do"), rows, 0)


def figures(result: Result) -> Table:
    rows = [(score.metric.label, figure(score)) for score in other_scores(result)]
    return Table(("Metric", "Value"), rows)


def latencies(result: Result) -> Table:
    scores = result.scores
    rows = [
        (latency_label(scores[names.p99].metric), *(bare_figure(scores[name]) for name in names))
        for names in _whole_latencies(result)
    ]
    return Table(("Latency", "P50", "P95", "P99", "Count"), rows)


def other_scores(result: Result) -> list[Score]:
    """The measured ones that are not in the table of latencies."""
    taken = {name for names in _whole_latencies(result) for name in names}
    return [s for name, s in result.scores.items() if s.value is not None and name not in taken]


def _whole_latencies(result: Result) -> list[LatencyNames]:
    known = result.attempt.metrics
    every = dict.fromkeys(filter(None, map(latency_names, known)))
    whole = (names for names in every if all(name in known for name in names))
    return [names for names in whole if result.scores[names.p99].count == known[names.timed]]


def search(curve: Curve) -> Table:
    """A column of small rates gets a fitting unit."""
    labels, columns = [], []
    for place, label in enumerate(curve.labels):
        values = [list(point.values())[place] for point in curve.points]
        if label.endswith("GiB/s"):
            factor, unit = fitting_unit(max(filter(None, values), default=0), "GiB/s")
            label, values = label.replace("GiB/s", unit), [v and v * factor for v in values]
        labels.append(label)
        columns.append(map(number, values))
    return Table(labels, list(zip(*columns, strict=True)))


def footer(report: Report, body: str) -> list[str]:
    """A report never brings up the MLPerf name itself, but a system's name or a path may."""
    notice = NOTICE if report.results else "There are no results."
    if "mlperf" not in body.lower():
        return [notice]
    mixed = len({result.attempt.lead.tool for result in report.results}) > 1
    return [notice, *[COMPARISON] * mixed, TRADEMARK]


def notes(report: Report) -> Table:
    return Table(("Path", "Note"), [(note.path, note.message) for note in report.notes])


def table_lines(table: Table) -> list[str]:
    """For a terminal. The headings are folded if the table would be too wide."""
    rows = [list(map(printable, row)) for row in table.rows]
    headings = list(map(printable, table.headings))
    draw = partial(tabulate, disable_numparse=True, stralign="right", break_long_words=False)
    for widths in (None, [None, *[10] * (len(headings) - 1)]):
        lines = draw(rows, headings, "plain", maxheadercolwidths=widths).splitlines()
        if max(map(len, lines)) <= WIDTH:
            break
    return [line.rstrip() for line in lines]


def flaws(result: Result) -> list[Finding]:
    """Broken rules that matter even to someone who wants no rating."""
    is_own = result.spec.origin != BUILT_IN
    telling = {rule.id for rule in definition_of(result.spec).rules if rule.is_telling}
    return [f for f in result.checklist if f.outcome == "fail" and (is_own or f.rule in telling)]
